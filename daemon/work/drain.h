/* The work of draining one batch, done on a worker. */
#pragma once

#include "daemon/work/batch.h"
#include "daemon/work/output.h"
#include "daemon/work/pool.h"
#include "daemon/work/store.h"

/* A batch that is written, and whose flush is left to the next run. */
struct unflushed {
    struct progress *progress; /* where it ended; NULL if there is none */
    struct range span;
};

struct drain {
    /* Set by the loop, which leaves all but the atomic fields alone while the worker runs. */
    struct pool *pool;
    const struct task *task; /* the one that calls drain_run */
    const struct store *store;
    struct batch_request request;
    struct progress *progress; /* what is durable; on success, what is durable now */
    const char *copy_to;       /* write there instead, and record nothing */
    int directory;             /* a rank's descriptor, or -1 */
    int ledger;                /* a rank's descriptor, or -1 */
    int given;                 /* a rank's descriptor of the target, or -1. The worker takes it */
    bool check_only;           /* stop short of the first write */
    bool gives_way;            /* to the ranks' own changes, unless somebody waits for it */
    bool closed;               /* then it gives way to bursts in other files too */
    struct meter *meter;
    _Atomic bool cancelled;

    /* Kept from run to run. */
    struct output output;
    bool suspect; /* the output failed, so open it anew */
    struct unflushed unflushed;
    _Atomic int64_t paid_ns; /* see write_rules_gives_way */

    /* The outcome. */
    _Atomic int64_t written; /* so far, beyond `progress` */
    int64_t bytes;           /* by which `progress` has moved */
    int spent;               /* `given`, once it is needless, for the loop to have closed; or -1 */
    bool complete;
    bool cleared;       /* it stopped for `check_only`, and custody allows the write */
    struct error error; /* its code is 0 on success */
};

void drain_run(struct drain *drain);
/* Gives up the unflushed batch, which the next run then writes again. */
void drain_forget(struct drain *drain);
