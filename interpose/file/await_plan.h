/* Waiting, from inside a job, until deferred renames and deletions are done. */
#pragma once

#include "interpose/file/await_ledger.h"

enum plan_outcome {
    PLAN_NONE,       /* nothing was deferred */
    PLAN_DONE,       /* and this node may remember the names as they were */
    PLAN_DROPPED,    /* it never will be done, as has been said */
    PLAN_BLOCKED,    /* it stays, as `error` tells */
    PLAN_UNATTENDED, /* only with `yields` */
};

struct plan_wait {
    const struct team *team; /* NULL where MPI must not be called */
    const char *what;        /* completes "waiting in ..." */
    int64_t timeout_ms;
    bool proves_death, yields; /* as in struct ledger_wait */
    bool gives_up;             /* a plan whose drain has failed is dropped */

    /* Of the plan that was met. */
    uint64_t inode; /* its ledger's target's */
    bool fills;     /* it would give the name to another file */
};

/* For a ledger's plan, if it has one, and the ledger's removal. `path` is for messages. */
enum plan_outcome await_plan(struct plan_wait *wait, const struct ledger_location *ledger,
                             uint64_t open_id, const char *path, struct error *error);
/* For the plan that concerns a name in that directory. */
enum plan_outcome await_marker(struct plan_wait *wait, int directory, const char *name,
                               struct error *error);
