/* Reading a plan, and removing it. A plan is a file beside a ledger that has LEDGER_DEFERS, and
 * each name that it concerns has a marker, a hard link to it. It changes only under the ledger's
 * claim, and goes before the ledger does. */
#pragma once

#include "common/ledger/ledger.h"
#include "common/ledger/plan_rules.h"

#include <errno.h>

/* It can never be done as it stands, and is kept until a job meets it, and tells the user. */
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

/* A fresh look at a name. Sets all but `fit`. Returns 0, or -1 with
 * errno set. */
int plan_examine(int directory, const char *name, struct occupant *occupant,
                 struct file_facts *facts);

/* Removes the plan and its markers. Returns how many names that were, or -1. */
int plan_remove(const struct plan *plan, int directory, uint64_t open_id, struct error *error);
