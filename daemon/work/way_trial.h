/* Whether a drain's buffered writes had better be synchronous. On a slow link those may be as fast,
 * and then leave nothing for the flush, during which the link is idle. Pure code. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum { TRIAL_SLICE = 1024 * 1024 };

/* All zeros at first. */
struct way_trial {
    struct trial_leg {
        int64_t seen;      /* bytes written in that way */
        int64_t bytes, ns; /* of those that were timed */
    } buffered, sync;
};

/* Buffered writes have won, for good. */
bool way_trial_is_over(const struct way_trial *trial);
/* Whether the next write, of at most TRIAL_SLICE, is to be synchronous. */
bool way_trial_syncs(const struct way_trial *trial);
/* That write has taken so long, with no other beside it. */
void way_trial_note(struct way_trial *trial, int64_t bytes, int64_t ns);
