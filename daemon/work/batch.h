/* A batch: the oldest records of a file's logs, as a list of pieces to write. No byte leaves it
 * unverified. Used by one worker at a time. It reads the spool and nothing else. */
#pragma once

#include "common/format/cession.h"
#include "common/format/log.h"
#include "daemon/work/read_ahead.h"
#include "daemon/work/window.h"

struct batch_request {
    int logs;  /* the folder of segments */
    int store; /* the entry, if it may have cessions; else -1 */
    uint64_t entry;
    const struct board *board;
    int64_t domain_size;
    uint64_t limit;      /* the highest order to take; read before the tails are */
    int64_t enough;      /* bytes after which to stop, where stopping splits nothing */
    bool tails_are_lost; /* they are upper bounds, so what is not a record is no sign of damage */
    bool force;          /* read a segment whatever version it claims */
    int64_t window_size; /* which also bounds the number of pieces */
    /* Find damage while collecting. Otherwise most records are read only once, as they are painted,
     * and damage makes that fail. */
    bool verify_first;
};

/* One run, or a bundle of a record's runs that lie close together. A bundle's runs stay in the log,
 * so that a batch can take millions of them, and so merge ranks that did not log in step.
 * With no runs it is a cession, and erases what the older pieces have there. */
struct piece {
    struct run run;  /* of a bundle: the range that holds its runs */
    uint32_t source; /* index into `sources` */
    uint32_t offset; /* of its bytes in that segment */
    uint32_t list;   /* the same of its runs */
    uint32_t runs;
    uint64_t sum; /* of its bytes, which the sweep checks as it reads them */
};

/* A compact piece meets few windows, so each can read and check all of it. Any other is a
 * strided run. Each window reads only its own part of that, and the sums of the parts add up. */
static inline bool run_is_compact(const struct run *run, int64_t window_size)
{
    return run_end(run) - run->start <= window_size;
}

static inline uint64_t compact_sum(const struct piece *piece, const void *runs, const void *bytes,
                                   int64_t size)
{
    uint64_t sum = checksum(bytes, (size_t)size, 0);
    return piece->runs > 1 ? sum + checksum(runs, piece->runs * sizeof(struct run), 1) : sum;
}

/* `bytes` are those of the run from number `from` to `to`. */
static inline uint64_t part_sum(const void *bytes, int64_t from, int64_t to)
{
    return checksum(bytes, (size_t)(to - from), (uint64_t)from);
}

struct batch {
    struct piece *pieces; /* oldest first */
    size_t count;
    int *sources;
    size_t source_count;
    int64_t bytes;     /* of payload, whether written or lost */
    struct range span; /* of the windows that have been painted */
    bool complete;     /* no record up to the limit is left */
    bool moved;        /* some position has changed */
    char *buffer;
    struct read_ahead *ahead;
    int64_t domain_size, window_size;

    /* The sweep over the target. */
    uint32_t *by_start, *active;
    size_t started, active_count;
    int64_t swept;
};

/* A copy with room for at least `slots`, for the caller to free; or NULL. */
struct progress *progress_copy(const struct progress *progress, uint64_t slots);

/* Takes records from the positions in `progress`, and moves those on. Damage is added to
 * `progress` and skipped; only a failure to read, or an unknown version, is an error. */
int batch_collect(struct batch *batch, const struct batch_request *request,
                  struct progress *progress, struct error *error);
/* Paints the next window that has any bytes. Returns 1, 0 after the last, or -1. It fails with
 * EIO if a record does not match its sum. */
int batch_next_window(struct batch *batch, struct window *window, struct error *error);
void batch_free(struct batch *batch);
