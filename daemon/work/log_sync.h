/* Making a file's logs durable in the spool, done on a worker. */
#pragma once

#include "daemon/spool/spool.h"
#include "daemon/work/store.h"

struct log_sync {
    const struct spool *spool; /* only its descriptors are used */
    const struct store *store;
    struct segment_id *segments; /* those that may have unflushed records */
    size_t count;
    bool seal; /* no handle is left, so the tails are final */
    uint64_t ticket;
    struct error error; /* its code is 0 on success */
};

void log_sync_run(struct log_sync *sync);
