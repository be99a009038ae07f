/* What an open does about the ledger of an earlier open, once it has waited on it. Pure code. */
#pragma once

#include "common/ledger/wait.h"

struct open_facts {
    /* Of this open. */
    bool staging; /* it wants a ledger of its own */
    bool writes, creates;

    /* Of the wait. */
    enum ledger_outcome outcome;
    bool header_read;
    bool not_a_ledger; /* something else has the name */
    uint32_t flags;    /* the header's */
    bool other_inode;  /* the header is of a file that has since been replaced */
    bool file_is_empty;
    bool aborted;    /* its writer never closed the file */
    bool dead_nodes; /* so their logs may yet turn up */
};

enum open_step {
    OPEN_GO_ON,      /* nothing is owed, and this open needs no ledger */
    OPEN_UNSTAGED,   /* nothing is owed, but this open can have no ledger */
    OPEN_LOOK_AGAIN, /* the ledger has just gone or come */
    OPEN_REMOVE,     /* all nodes are done with it */
    OPEN_REPLACE,    /* it says nothing about this file */
    OPEN_ANNOUNCE,   /* the other open is live, and must first hear that it shares the file */
    OPEN_SHARE,
    OPEN_SUPERSEDE, /* the file is incomplete: go on, with a ledger that keeps the mark */
    OPEN_WARN,      /* the file is aborted, and stays so */
    OPEN_TAKE_OVER, /* the same, with a ledger that keeps late logs out and that a writer ends */
    OPEN_REFUSE,
};

enum open_step open_rule(const struct open_facts *facts);
