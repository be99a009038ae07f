/* Waiting for other nodes through the ledger. */
#pragma once

#include "common/ledger/find.h"

enum ledger_goal {
    GOAL_COMPLETE, /* every node is done */
    GOAL_SETTLED,  /* or it has the file open, and has drained what it had when the wait began */
    GOAL_CALLS,    /* or it has drained the call that `calls` gives for it, if any */
};

enum ledger_outcome {
    LEDGER_WAITING,  /* only from ledger_wait_step */
    LEDGER_GONE,     /* there is no ledger, or no longer the one waited for */
    LEDGER_ALL_DONE, /* the ledger is still there; see whether it is marked, or `aborted` */
    LEDGER_REACHED,  /* the goal holds, and some node has the file open */
    LEDGER_BROKEN,   /* a node failed, died or stayed silent, or the ledger is damaged */
    LEDGER_TROUBLE,  /* the ledger cannot be read, or has an unknown version */
    LEDGER_UNATTENDED,
};

struct ledger_wait {
    /* Set by the caller, who zeroes the rest. */
    const struct ledger_location *location;
    enum ledger_goal goal;
    uint64_t open_id;               /* 0: whichever is found first */
    const struct node_calls *calls; /* of the open `open_id`: rows that ascend, or are empty */
    int call_rows;
    int64_t timeout_ms;
    bool thorough; /* nodes at fault do not end the wait for the others */
    /* Whether a node with no lock is dead. Not for the job's own waits: its ranks give up their
     * lock at the close, and may yet restart their daemon. */
    bool proves_death;
    bool yields;  /* it ends, as LEDGER_UNATTENDED, at a node that is not known to be alive */
    bool is_copy; /* every node counts as dead at once */
    bool (*is_needless)(void *context); /* may be NULL; true ends it, as LEDGER_REACHED */
    void *context;

    /* As of the last step. */
    struct ledger_header header; /* open_id is 0 if it was never read */
    int64_t pending_bytes;       /* on the nodes still waited for */
    char slowest[HOST_SIZE];
    bool aborted;        /* the writer never closed the file */
    uint32_t unfinished; /* nodes that have not written their last page, dead ones too */
    uint32_t unsure;     /* nodes at fault that may still be running */
    bool rang;           /* that step rang the bell */
    int64_t pause_ms;    /* how long to rest before the next one */

    struct node_watch *nodes; /* from `first` up to `end` */
    uint32_t first, end;
    int bell_lock; /* or -1; only while there are `nodes` */
    bool skips;    /* the next look passes over nodes that the last did not wait for */
    uint64_t token, rings;
    bool has_moved;     /* some page has changed since the first look */
    int64_t doubted_ms; /* since when looks have failed, or 0 */
    int64_t started_ms, rang_ms;
};

/* A wait on a ledger that was found for a file, by someone outside the open that made it. */
struct ledger_wait ledger_wait_on(const struct ledger_found *found, enum ledger_goal goal,
                                  int64_t timeout_ms);
/* Reads the pages that it still waits for, and rings the bell if that is due. The error names the
 * nodes at fault. */
enum ledger_outcome ledger_wait_step(struct ledger_wait *wait, struct error *error);
void ledger_wait_end(struct ledger_wait *wait);
