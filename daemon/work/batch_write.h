/* Writes a batch's windows, on as many workers as its mount has free. */
#pragma once

#include "daemon/work/batch.h"
#include "daemon/work/output.h"
#include "daemon/work/pool.h"

struct batch_write {
    struct pool *pool;
    const struct task *task; /* the one that the caller is running */
    struct batch *batch;
    struct output *output;
    struct output_traffic traffic;
    bool flush_first; /* one worker flushes the batch before, while the others write this one */

    bool log_failed; /* the outcome: it failed in reading the logs */
};

/* Returns once no write is in flight. It commits nothing. */
int batch_write(struct batch_write *write, struct error *error);
