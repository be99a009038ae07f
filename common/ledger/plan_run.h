/* Running a ledger's plan, or dropping it. The caller has the ledger's claim. */
#pragma once

#include "common/ledger/plan.h"

/* Whether the ledger says that its file is complete: 1 or 0, or -1. */
int plan_is_due(struct ledger *ledger, struct error *error);

enum plan_ending {
    PLAN_RUN_OR_KEEP, /* fails with PLAN_STUCK if it cannot be done */
    PLAN_RUN_OR_DROP,
};

/* A plan is run only if it is due. Returns 0 if there is none left to tell of; 1 if it was dropped,
 * as `error` tells; or -1 if it stays. */
int plan_end(struct ledger *ledger, int directory, enum plan_ending ending, struct error *error);
