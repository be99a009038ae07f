/* Makes durable what ranks changed in the target themselves. For a worker. */
#pragma once

#include "daemon/work/store.h"

struct target_flush {
    const struct store *store;
    int directory; /* the target's, or -1 */
    /* A rank's own, to which the kernel reports every error since the open, whoever else has seen
     * it; or -1 after a restart. The flush closes it. */
    int fd;
    int failure; /* errno value */
};

void target_flush_run(struct target_flush *flush);
