/* Adding to a ledger's plan, and ending it from outside a daemon. Each takes the ledger's claim. */
#pragma once

#include "common/ledger/plan_run.h"

/* The ledger of a file that every rank has closed. */
struct gate {
    const struct ledger_location *ledger;
    uint64_t open_id;
    uint64_t inode; /* the file's */
    bool locks;     /* they work on all of its nodes, so the claim needs no file */
    /* Whether the caller has that file open, and so may yet write to it. */
    bool (*is_in_use)(const struct file_facts *file);
};

/* Queues the rename of `source` to `name`, or with NULL the deletion of `name`. Whatever is in
 * doubt, or fails, is DEFERRAL_WAITS. */
enum deferral defer_operation(const struct gate *gate, const char *source, const char *name);

/* A waiter leaves a plan that is due to the last daemon for this long. */
enum { DEFER_DAEMONS_TURN_MS = 250 };

/* And then tries for this long after such a failure. Another may be deleting large files. */
static inline int64_t defer_patience_ms(const struct error *error, int64_t timeout_ms)
{
    return error->code == PLAN_STUCK ? 0 : error->code == EAGAIN ? MAX(timeout_ms, 2000) : 2000;
}

/* Ends the plan of that ledger, and then removes a complete ledger. Returns as plan_end. */
int defer_end(const struct ledger_location *ledger, uint64_t open_id, enum plan_ending ending,
              struct error *error);

/* Whether anybody could still run a plan that was found by its marker: 1 or 0, or -1. */
int defer_is_alive(const struct plan *plan, int directory, struct error *error);
/* Removes one that nobody could, if the directory allows. Returns 1, with `error`, if there was
 * anything to remove: else it has only just been run. */
int defer_clear_dead(const struct plan *plan, int directory, struct error *error);
