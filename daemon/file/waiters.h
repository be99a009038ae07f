/* The requests that wait on a file, and their answers, once its state allows. */
#pragma once

#include "daemon/file/file.h"

enum wait_kind {
    WAIT_NONE,
    WAIT_FENCE,     /* for a drain's ticket */
    WAIT_SYNC,      /* for that, and for the page to say that nothing is owed */
    WAIT_TRUE_PAGE, /* for the page to say that something is */
    WAIT_OUTCOME,   /* for a drain's ticket and, if no handle is left, for the ledger's last page */
    WAIT_RECOVERY,  /* the same, and the answer says what was drained */
    WAIT_LOG_FLUSH, /* for a flush's ticket, and then as WAIT_TRUE_PAGE */
    WAIT_FIRST_PAGE, /* of this node, in the ledger */
    WAIT_COPY,
    WAIT_DISCARD,
    WAIT_ROOM, /* for a segment. It is listed in the set, and the server answers it */
};

struct waiter {
    /* Set by its owner. `answer` must call waiter_end. The code is 0 or an errno value. */
    void (*answer)(void *owner, int code, const char *text);
    void *owner;

    enum wait_kind kind;
    struct file *file;
    TAILQ_ENTRY(waiter) link;
    uint64_t ticket;
    int64_t pending_bytes; /* when a recovery or a discard began */
};

/* Takes the ticket that the wait needs, if any. The caller then advances or wakes the file. */
void waiter_begin(struct waiter *waiter, enum wait_kind kind, struct file *file);
/* It need not be waiting. */
void waiter_end(struct waiter *waiter);

void waiters_step(struct file *file);
void waiters_answer_copy(struct file *file, const struct error *verdict);
