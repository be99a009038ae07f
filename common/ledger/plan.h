/* Reading a plan, and ending it. A plan is a file beside a ledger that has LEDGER_DEFERS, and each
 * name that it concerns has a marker, a hard link to it. It changes only under the ledger's claim,
 * and goes before the ledger does. */
#pragma once

#include "common/ledger/ledger.h"
#include "common/ledger/plan_rules.h"

#include <errno.h>

/* It can never be done as it stands, and is kept until somebody can tell the user. */
enum { PLAN_STUCK = ECANCELED };

struct plan {
    struct ledger store; /* its file, which is read and written as a ledger's is */
    struct operation *operations;
    uint32_t count;
    struct error fault; /* why what follows those cannot be read, if anything does */
};

/* Both return 1 with a plan to free, 0 if there is none, or -1. */

/* The plan of a ledger in that directory. Its file stays open. */
int plan_open(const struct ledger *ledger, int directory, struct plan *plan, struct error *error);
/* The plan that concerns a name. It has at least one operation. */
int plan_find(int directory, const char *name, struct plan *plan, struct error *error);
void plan_free(struct plan *plan);
/* Where the ledger of a plan that has an operation is. */
struct ledger_location plan_ledger(const struct plan *plan, int directory);
/* Its first operation, and how many more there are. */
struct operation_text plan_describe(const struct plan *plan);

/* A fresh look at a name. Sets all but `fit`, and the mtime only of a victim. Returns 0, or -1 with
 * errno set. */
int plan_examine(int directory, const char *name, bool is_victim, struct occupant *occupant,
                 struct file_facts *facts);

/* Removes the plan and its markers. Returns how many names that were, or -1. */
int plan_remove(const struct plan *plan, int directory, uint64_t open_id, struct error *error);

/* Whether the ledger says that its file is complete: 1 or 0, or -1. */
int plan_is_due(struct ledger *ledger, struct error *error);

enum plan_ending {
    PLAN_RUN_OR_KEEP, /* fails with PLAN_STUCK if it cannot be done */
    PLAN_RUN_OR_DROP,
};

/* With the ledger's claim. A plan is run only if it is due. Returns 0 if there is none left to tell
 * of; 1 if it was dropped, as `error` tells; or -1 if it stays. */
int plan_end(struct ledger *ledger, int directory, enum plan_ending ending, struct error *error);
