/* pattern SEED:LENGTH...: prints a file that consists of those stretches, in order. */
#include "tests/programs/clients/pattern.h"

#include <stdio.h>
#include <string.h>

int main(int argc, char **argv)
{
    static unsigned char bytes[1 << 16];
    int64_t offset = 0;
    for (int i = 1; i < argc; i++) {
        const char *colon = strchr(argv[i], ':');
        if (!colon) {
            fprintf(stderr, "usage: pattern SEED:LENGTH...\n");
            return 2;
        }
        for (int64_t end = offset + parse_size(colon + 1); offset < end;) {
            size_t length = end - offset < 1 << 16 ? (size_t)(end - offset) : sizeof bytes;
            pattern_fill(bytes, parse_size(argv[i]), offset, (int64_t)length);
            if (fwrite(bytes, 1, length, stdout) != length)
                return 1;
            offset += (int64_t)length;
        }
    }
    return fflush(stdout) != 0;
}
