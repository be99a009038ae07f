/* The daemon's errands at a file's ledger, done on a worker. */
#pragma once

#include "common/ledger/ledger.h"
#include "daemon/work/store.h"

enum post_errand {
    POST_LISTEN, /* read the bell */
    POST_REPORT, /* write the page first */
    POST_FINISH, /* write the last page, and remove the ledger if no node owes anything */
};

struct post {
    /* Set by the loop. */
    const struct store *store;
    enum post_errand errand;
    int directory; /* a rank's descriptor, or -1 */
    struct ledger_page page;
    bool explain; /* record the mtime that the ranks' own writes have left */

    struct ledger ledger; /* stays open from errand to errand */

    uint64_t bell;
    bool was_done;      /* the page said NODE_DONE before a NODE_LOST was to be written */
    struct error error; /* code 0 on success; CUSTODY_HELD if the ledger is not this open's */
};

void post_run(struct post *post);
