/* One visit to a file's ledger, done on a worker. */
#pragma once

#include "common/ledger/ledger.h"
#include "daemon/work/store.h"

enum ledger_task_kind {
    LEDGER_TASK_LISTEN, /* read the bell */
    LEDGER_TASK_WRITE,  /* write the page first */
    LEDGER_TASK_FINISH, /* write the last page, and remove the ledger if no node owes anything */
};

struct ledger_task {
    /* Set by the loop. */
    const struct store *store;
    enum ledger_task_kind kind;
    int directory; /* a rank's descriptor, or -1 */
    struct ledger_page page;
    bool explain;   /* record the mtime that the ranks' own writes have left */
    bool may_point; /* nobody waits for the visit, so there is time to set the target's pointer */
    int leases;     /* the description that owns them, or -1. LEDGER_TASK_FINISH closes it */
    bool releases;  /* them first, if they are not needed after all */
    bool hears_bids;
    bool cedes; /* to the bidders, since no batch will run meanwhile */

    /* These last from visit to visit. */
    struct ledger ledger;
    int lock;      /* holds this node's lock on the ledger, or -1. LEDGER_TASK_FINISH closes it */
    bool may_lock; /* a daemon before this one may have had the lock */
    bool pointed;  /* this daemon has set the target's pointer */
    bool has_pointer;  /* or another may have */
    uint32_t deferred; /* the operations in its plan */
    int64_t counted_ms;

    uint64_t bell, question;
    bool has_bidder;
    bool was_done;      /* the page said NODE_DONE before a NODE_LOST was to be written */
    struct error error; /* code 0 on success; CUSTODY_HELD if the ledger is not this open's */
};

void ledger_task_run(struct ledger_task *task);
