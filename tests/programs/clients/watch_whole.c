/* watch_whole FILE SIZE LAST-SEED: opens and reads FILE again and again, until it holds the pattern
 * of LAST-SEED. Fails if it ever holds anything but the whole pattern of one seed, or goes back to
 * an earlier one. Prints each seed when it first appears. */
#include "tests/programs/clients/pattern.h"

#include <errno.h>
#include <stdio.h>
#include <unistd.h>

/* Returns the seed that the file holds, 0 if there is no file to look at, or -1. */
static int64_t look(const char *path, unsigned char *bytes, int64_t size, int64_t first_seed,
                    int64_t last_seed)
{
    FILE *file = fopen(path, "rb");
    size_t length = file ? fread(bytes, 1, (size_t)size + 1, file) : 0;
    int code = !file || ferror(file) ? errno : 0;
    if (file)
        fclose(file);
    /* A network file system may drop a replaced file under its reader. */
    if (code == ENOENT || code == ESTALE)
        return 0;
    for (int64_t seed = first_seed; !code && length == (size_t)size && seed <= last_seed; seed++)
        if (pattern_mismatch(bytes, seed, 0, size) < 0)
            return seed;
    printf("%s is no whole checkpoint: %zu bytes, errno %d\n", path, length, code);
    return -1;
}

int main(int argc, char **argv)
{
    if (argc != 4)
        return 2;
    int64_t size = parse_size(argv[2]), last_seed = parse_size(argv[3]), seen = 0, seed = 0;
    unsigned char *bytes = malloc((size_t)size + 1);
    while (bytes && seed >= 0 && seen < last_seed) {
        seed = look(argv[1], bytes, size, seen ? seen : 1, last_seed);
        if (seed > seen) {
            seen = seed;
            printf("%d\n", (int)seed);
            fflush(stdout);
        }
        usleep(1000);
    }
    free(bytes);
    return seen != last_seed;
}
