/* How `spillway check` sizes its timed writes, and what their speeds mean. Pure code. */
#pragma once

#include "common/base/base.h"
#include "common/base/drain_mode.h"

/* A way of draining is timed in rounds that grow, and the last one counts. */
struct round {
    int64_t bytes;
    double stage_s, drain_s;
};

/* `bandwidth` is the daemon's limit, or 0. */
int64_t speeds_first_round(int64_t bandwidth);
/* The bytes of the round after `last`, at most `room`; or 0 if `last` is measure enough. */
int64_t speeds_next_round(struct round last, int64_t room);

/* In bytes a second; 0 for what could not be timed. */
struct speeds {
    int64_t spool;
    int64_t drain[DRAIN_SYNC + 1]; /* by mode, but for DRAIN_AUTO */
};

struct speed_advice {
    enum drain_mode mode; /* the one in force, unless another is faster beyond noise */
    bool limited;         /* by `bandwidth`, so the speeds do not tell the ways apart */
    bool spool_is_slow;   /* no faster than the best drain */
    int64_t best;         /* of the drains */
};

/* `in_force` is not DRAIN_AUTO. */
struct speed_advice speeds_advise(const struct speeds *speeds, enum drain_mode in_force,
                                  int64_t bandwidth);
