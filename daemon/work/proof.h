/* Looks at a file that show whether flushed writes have arrived, for file systems whose flush does
 * not. For workers only. A check fails with PROOF_FAILED if the bytes are not there. */
#pragma once

#include "daemon/work/window.h"

#include <errno.h>

enum {
    PROOF_FAILED = ENOMSG, /* a code that no file operation gives */
    HOLE_GRAIN = 4096,     /* holes prove nothing if they are coarser */
};

/* What a write must have left once it is flushed. */
struct expectation {
    struct range range;
    bool was_hole; /* then any data there is that write's; otherwise `sum` must match */
    uint64_t sum;
};

struct proof_reader {
    int fd;
    int direct_fd; /* the same file with O_DIRECT, or -1 */
};

struct expectation proof_expect_bytes(const struct window *window, struct range range);
int proof_check(const struct proof_reader *reader, const struct expectation *expected, size_t count,
                struct error *error);
/* Reads back all of a window's extents. */
int proof_check_window(const struct proof_reader *reader, const struct window *window,
                       struct error *error);

/* The hole that begins at `offset`; empty if there is data, or if the file system cannot say. */
struct range proof_hole_at(int fd, int64_t offset);
/* Whether a hole at `offset` is allocated space, which turns into data when it is merely read. */
bool proof_hole_is_allocated(int fd, int64_t offset);
/* A block of `hole` such that, if it alone is written and a hole then ends just before it, the
 * server reports holes, and by the HOLE_GRAIN. Empty if `hole` is too short. Pure. */
struct range proof_trial_block(struct range hole);
