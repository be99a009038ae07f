/* The bytes within a stretch of a file that a read has yet to get, a bit for each. Pure code. */
#pragma once

#include "common/base/run.h"
#include "common/format/entry.h"

enum { WANTED_WIDEST = 1024 * 1024 };

struct wanted {
    struct range range;
    int64_t count;
    uint64_t bits[WANTED_WIDEST / 64];
};

/* With no byte wanted. */
void wanted_start(struct wanted *wanted, struct range range);
/* The run lies within the range, and has no byte that is wanted already. */
void wanted_add(struct wanted *wanted, const struct run *run);
/* Takes any run of a file. Returns how many of its bytes were wanted. */
int64_t wanted_remove(struct wanted *wanted, const struct run *run);
/* The next stretch from `from` on that begins and ends with a wanted byte, and has no gap of much
 * more than `gap` bytes. Empty if there is none. */
struct range wanted_next(const struct wanted *wanted, int64_t from, int64_t gap);
