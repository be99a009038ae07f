#include "tests/programs/mpi/model/model.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { HOLE, WRITTEN, UNKNOWN };
enum { NOISE_SIZE = 1000003 }; /* a prime, so that no stride meets the same bytes again */

void image_start(struct image *image, int64_t limit)
{
    *image = (struct image){calloc((size_t)limit, 1), calloc((size_t)limit, 1), 0};
    if (!image->bytes || !image->states)
        fail("out of memory");
}

void image_end(struct image *image)
{
    free(image->bytes);
    free(image->states);
}

void image_write(struct image *image, struct piece piece, uint64_t salt)
{
    static unsigned char *noise;
    if (!noise) {
        noise = must_allocate(NULL, NOISE_SIZE);
        roll_bytes(&(struct dice){0}, noise, NOISE_SIZE);
    }
    int64_t end = piece.offset + piece.length;
    for (int64_t at = piece.offset, step; at < end; at += step) {
        int64_t from = (at + (int64_t)(salt % NOISE_SIZE)) % NOISE_SIZE;
        step = MIN(end - at, NOISE_SIZE - from);
        if (salt == SALT_OF_ZEROS)
            memset(image->bytes + at, 0, (size_t)step);
        else
            memcpy(image->bytes + at, noise + from, (size_t)step);
    }
    memset(image->states + piece.offset, WRITTEN, (size_t)piece.length);
    image->size = MAX(image->size, end);
}

void image_blur(struct image *image, int64_t low, int64_t high)
{
    for (int64_t at = low; at < high; at++)
        if (image->states[at] == HOLE)
            image->states[at] = UNKNOWN;
}

void image_resize(struct image *image, int64_t size)
{
    if (size < image->size) {
        memset(image->bytes + size, 0, (size_t)(image->size - size));
        memset(image->states + size, HOLE, (size_t)(image->size - size));
    }
    image->size = size;
}

void image_read(const struct image *image, struct piece piece, unsigned char *bytes,
                unsigned char *known)
{
    int64_t inside = MAX(MIN(piece.length, image->size - piece.offset), 0);
    const unsigned char *states = image->states + piece.offset;
    memcpy(bytes, image->bytes + piece.offset, (size_t)piece.length);
    memset(known, 0xFF, (size_t)inside);
    memset(known + inside, 0, (size_t)(piece.length - inside));
    if (memchr(states, UNKNOWN, (size_t)inside))
        for (int64_t i = 0; i < inside; i++)
            known[i] = states[i] == UNKNOWN ? 0 : 0xFF;
}

void image_store(const struct image *image, const char *path)
{
    FILE *file = fopen(path, "wb");
    if (!file || fwrite(image->bytes, 1, (size_t)image->size, file) != (size_t)image->size ||
        fclose(file) != 0)
        fail("cannot write %s: %s", path, strerror(errno));
}

static struct image load(FILE *file, const char *path)
{
    struct image image;
    struct stat status;
    if (!file || syscall(SYS_fstat, fileno(file), &status) != 0)
        fail("cannot open %s: %s", path, strerror(errno));
    image_start(&image, status.st_size + 1);
    image.size = (int64_t)fread(image.bytes, 1, (size_t)status.st_size + 1, file);
    if (ferror(file) || fclose(file) != 0)
        fail("cannot read %s: %s", path, strerror(errno));
    return image;
}

struct image image_load(const char *path)
{
    return load(fopen(path, "rb"), path);
}

static void compare(const struct image *image, struct image found)
{
    check_equal(found.size, image->size, "the number of bytes that POSIX reads");
    if (memcmp(found.bytes, image->bytes, (size_t)found.size) != 0)
        for (int64_t at = 0; at < found.size; at++)
            if (found.bytes[at] != image->bytes[at] && image->states[at] != UNKNOWN)
                fail("POSIX reads 0x%02x at offset %ld, not 0x%02x", found.bytes[at], (long)at,
                     image->bytes[at]);
    image_end(&found);
}

void image_compare(const struct image *image, const char *path)
{
    compare(image, image_load(path));
}

void image_compare_unguarded(const struct image *image, const char *path)
{
    compare(image, load(fdopen((int)syscall(SYS_openat, AT_FDCWD, path, O_RDONLY), "rb"), path));
}
