/* Making a file's logs durable in the spool, done on a worker. */
#pragma once

#include "common/format/log.h"
#include "daemon/work/store.h"

struct flush_task {
    int folder, files, logs; /* the spool's directories */
    const struct store *store;
    struct segment_id *segments; /* those that may have unflushed records */
    size_t count;
    bool seal;          /* no handle is left, so the tails are final */
    struct error error; /* its code is 0 on success */
};

void flush_task_run(struct flush_task *task);
