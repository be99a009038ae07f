/* A run: `count` pieces of `length` bytes, the first at `start` and each next one `stride` bytes
 * further. It describes bytes of a file or of memory. In a stream, its pieces follow each other. */
#pragma once

#include "common/base/base.h"

struct run {
    int64_t start;
    int64_t length;
    int64_t stride; /* 0 when count is 1 */
    int64_t count;
};

static inline struct run run_of_range(int64_t start, int64_t end)
{
    return (struct run){start, end - start, 0, 1};
}

static inline int64_t run_bytes(const struct run *run)
{
    return run->length * run->count;
}

/* One past the last byte, for a run that ascends. */
static inline int64_t run_end(const struct run *run)
{
    return run->start + (run->count - 1) * run->stride + run->length;
}

/* Whether the run can describe bytes of a file: not empty, ascending without overlap, and with no
 * overflow in run_end or run_bytes. */
static inline bool run_fits_file(const struct run *run)
{
    int64_t end;
    return run->start >= 0 && run->length > 0 && run->count > 0 &&
           (run->count == 1 || run->stride >= run->length) &&
           !__builtin_mul_overflow(run->count - 1, run->stride, &end) &&
           !__builtin_add_overflow(end, run->start, &end) &&
           !__builtin_add_overflow(end, run->length, &end);
}

/* How many of a file run's bytes lie below `offset`. */
static inline int64_t run_bytes_below(const struct run *run, int64_t offset)
{
    if (offset <= run->start)
        return 0;
    int64_t into = offset - run->start;
    int64_t whole = run->count > 1 ? MIN(into / run->stride, run->count - 1) : 0;
    return whole * run->length + MIN(into - whole * run->stride, run->length);
}

/* The file offset of the run's byte number `index`. */
static inline int64_t run_offset_of(const struct run *run, int64_t index)
{
    return run->start + index / run->length * run->stride + index % run->length;
}

/* The longest run that begins at byte number `from` of `run` and stops at or before byte `to`. */
static inline struct run run_slice(const struct run *run, int64_t from, int64_t to)
{
    int64_t start = run_offset_of(run, from);
    int64_t rest = run->length - from % run->length;
    int64_t whole = rest == run->length ? (to - from) / run->length : 0;
    if (whole > 1)
        return (struct run){start, run->length, run->stride, whole};
    return (struct run){start, MIN(rest, to - from), 0, 1};
}

/* Goes through what a file run has within a range of the file, a piece at a time. */
struct run_walk {
    const struct run *run;
    int64_t index, end;
    int64_t offset, rest; /* of the piece at `index` */
};

struct run_part {
    int64_t offset; /* in the file */
    int64_t index;  /* in the run's bytes */
    int64_t length;
};

static inline struct run_walk run_walk(const struct run *run, int64_t start, int64_t end)
{
    struct run_walk walk = {run, run_bytes_below(run, start), run_bytes_below(run, end), 0, 0};
    if (walk.index < walk.end) {
        walk.offset = run_offset_of(run, walk.index);
        walk.rest = run->length - walk.index % run->length;
    }
    return walk;
}

static inline bool run_walk_next(struct run_walk *walk, struct run_part *part)
{
    if (walk->index >= walk->end)
        return false;
    *part = (struct run_part){walk->offset, walk->index, MIN(walk->rest, walk->end - walk->index)};
    walk->index += part->length;
    if (walk->index < walk->end)
        walk->offset += walk->rest - walk->run->length + walk->run->stride;
    walk->rest = walk->run->length;
    return true;
}
