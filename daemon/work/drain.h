/* The work of draining one batch, done on a worker. */
#pragma once

#include "daemon/work/batch.h"
#include "daemon/work/store.h"
#include "daemon/work/output.h"

struct drain {
    /* Set by the loop, which leaves all but the atomic fields alone while the worker runs. */
    const struct store *store;
    struct batch_request request;
    struct progress *progress; /* where to start; on success, where it ended */
    const char *copy_to;       /* write there instead, and record nothing */
    int directory;             /* a rank's descriptor, or -1 */
    int given;                 /* a rank's descriptor of the target, or -1. The worker takes it */
    bool unannounced;          /* stop short of the first write */
    int writers;
    struct meter *meter;
    _Atomic bool cancelled;

    struct target target; /* stays open from batch to batch */
    bool suspect;         /* it failed, so open it anew */

    _Atomic int64_t written;
    int64_t bytes;
    bool complete;
    bool cleared;       /* it stopped for `unannounced`, and custody allows the write */
    struct error error; /* its code is 0 on success */
};

void drain_run(struct drain *drain);
