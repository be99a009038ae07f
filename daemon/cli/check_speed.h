/* The part of `spillway check DIRECTORY` that times each way of draining, and advises. */
#pragma once

#include "daemon/cli/trial.h"

struct speed_limits {
    int64_t bandwidth;   /* the daemon's, or 0 */
    int64_t spool_room;  /* bytes that the daemon may still take */
    int64_t target_room; /* bytes that are free in the directory */
};

/* The daemon drains, so the speeds include the proof of each write, as a job's would. `in_force`
 * is not DRAIN_AUTO. */
void check_speed(int *status, const struct trial_setup *setup, enum drain_mode in_force,
                 struct speed_limits limits);
/* As the `drain` setting spells it. */
const char *drain_mode_name(enum drain_mode mode);
