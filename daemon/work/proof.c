/* Reading back is the general proof, and halves a drain's speed. Where a range was a hole before
 * the write, two seeks can replace it. But data in a block shows only that something reached that
 * block, so a hole is proof only for whole blocks that nobody else writes, and only on a server
 * that has been seen to report holes finely: without that support the kernel calls all of a file
 * data. A look that cannot be made, or that finds a hole, counts as a failed proof. */
#include "daemon/work/proof.h"

#include "common/base/checksum.h"
#include "common/base/filesystem.h"
#include "common/base/sys.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { READ_SIZE = 256 * 1024, LARGEST_PAGE = 64 * 1024, MOST_DATA_BRICKS = 16 };

/* Some of the file, as its server has it. */
struct stored {
    const struct proof_reader *reader;
    char *bytes;
    struct range range;
};

static int fail_proof(struct error *error)
{
    return error_set(error, PROOF_FAILED, "the file system did not store what was written");
}

/* Reads and sums go by aligned chunks. */
static int64_t chunk_end(struct range range)
{
    return range.start + MIN(READ_SIZE - range.start % READ_SIZE, range.end - range.start);
}

/* The bytes of `wanted`, which lies within a chunk, or NULL. A read goes on towards `ahead`. */
static const char *fetch(struct stored *stored, struct range wanted, int64_t ahead,
                         struct error *error)
{
    if (wanted.start < stored->range.start || wanted.end > stored->range.end) {
        int64_t page = sysconf(_SC_PAGESIZE), start = wanted.start & -page;
        size_t size =
            (size_t)((chunk_end((struct range){start, ahead}) - start + page - 1) & -page);
        if (!stored->bytes && !(stored->bytes = sys_aligned(LARGEST_PAGE, READ_SIZE))) {
            error_set(error, ENOMEM, "out of memory");
            return NULL;
        }
        /* Dropping the cache comes second, because it spares pages that somebody has mapped. */
        int direct = stored->reader->direct_fd;
        ssize_t got = direct < 0 ? -1 : pread(direct, stored->bytes, size, start);
        if (got < 0) {
            filesystem_drop_pages(stored->reader->fd, start, wanted.end);
            got = sys_read_at(stored->reader->fd, stored->bytes, size, start);
        }
        stored->range = (struct range){start, start + MAX(got, 0)};
        if (got < 0)
            error_system(error, "cannot read back what was written");
        else if (wanted.end > stored->range.end)
            fail_proof(error);
    }
    return wanted.end > stored->range.end ? NULL
                                          : stored->bytes + (wanted.start - stored->range.start);
}

struct expectation proof_expect_bytes(const struct window *window, struct range range)
{
    struct expectation expected = {.range = range};
    for (; range.start < range.end; range.start = chunk_end(range))
        expected.sum = checksum(window_bytes(window, range.start),
                                (size_t)(chunk_end(range) - range.start), expected.sum);
    return expected;
}

static int check_sum(struct stored *stored, const struct expectation *expected, struct error *error)
{
    uint64_t sum = 0;
    for (struct range rest = expected->range; rest.start < rest.end; rest.start = chunk_end(rest)) {
        struct range chunk = {rest.start, chunk_end(rest)};
        const char *bytes = fetch(stored, chunk, chunk.end, error);
        if (!bytes)
            return -1;
        sum = checksum(bytes, (size_t)(chunk.end - chunk.start), sum);
    }
    return sum == expected->sum ? 0 : fail_proof(error);
}

/* `data` is the last stretch that was found to have no hole. The end of the file counts as one. */
static int check_filled(int fd, struct range range, struct range *data, struct error *error)
{
    if (range.start < data->start || range.end > data->end)
        *data = (struct range){range.start, lseek(fd, range.start, SEEK_HOLE)};
    return range.end <= data->end ? 0 : fail_proof(error);
}

int proof_check(const struct proof_reader *reader, const struct expectation *expected, size_t count,
                struct error *error)
{
    struct stored stored = {.reader = reader};
    struct range data = {0, 0};
    int result = 0;
    for (size_t i = 0; result == 0 && i < count; i++)
        result = expected[i].was_hole ? check_filled(reader->fd, expected[i].range, &data, error)
                                      : check_sum(&stored, &expected[i], error);
    free(stored.bytes);
    return result;
}

int proof_check_window(const struct proof_reader *reader, const struct window *window,
                       struct error *error)
{
    struct stored stored = {.reader = reader};
    int result = 0;
    for (struct range extent = {0, 0}; result == 0 && window_next(window, extent.end, &extent);) {
        extent.end = chunk_end(extent);
        const char *bytes = fetch(&stored, extent, window->painted.end, error);
        if (!bytes)
            result = -1;
        else if (memcmp(bytes, window_bytes(window, extent.start),
                        (size_t)(extent.end - extent.start)) != 0)
            result = fail_proof(error);
    }
    free(stored.bytes);
    return result;
}

struct range proof_hole_at(int fd, int64_t offset)
{
    int64_t data = lseek(fd, offset, SEEK_DATA);
    return (struct range){offset, data >= 0 ? data : errno == ENXIO ? INT64_MAX : offset};
}

bool proof_hole_is_allocated(int fd, int64_t offset)
{
    struct stat status;
    return fstat(fd, &status) < 0 ||
           (offset < status.st_size && status.st_blocks * S_BLKSIZE >= status.st_size);
}

/* A server's grain is a power of two, times the number of bricks over which a volume disperses its
 * data. A coarser one cannot begin at a block whose number has no such factor. */
struct range proof_trial_block(struct range hole)
{
    for (int64_t block = hole.start / HOLE_GRAIN + 2; block < hole.end / HOLE_GRAIN; block++) {
        int factor = 2;
        while (factor <= MOST_DATA_BRICKS && block % factor)
            factor++;
        if (factor > MOST_DATA_BRICKS)
            return (struct range){block * HOLE_GRAIN, (block + 1) * HOLE_GRAIN};
    }
    return (struct range){0, 0};
}
