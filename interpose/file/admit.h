/* Dealing with the ledger at an open. One rank does so for all. */
#pragma once

#include "interpose/file/pfs_file.h"
#include "interpose/mpi/team.h"

struct applicant {
    const struct pfs_file *file;
    const struct team *team;
    int amode;
    bool staging;   /* it wants a ledger of its own */
    bool by_inode;  /* all its daemons know inode names and locks */
    bool defers;    /* its ledger may get a plan */
    bool recovered; /* its nodes have drained what they had left of the file */
};

enum admission_verdict {
    ADMIT_STAGED,  /* this open has made its ledger */
    ADMIT_ALONE,   /* no other open owes the file anything, and this one has no ledger */
    ADMIT_SHARED,  /* another open is live, and has drained what it had */
    ADMIT_REFUSED, /* the file is incomplete */
    ADMIT_RECOVER, /* ask again once the job's nodes have looked in their own spools */
};

struct admission {
    enum admission_verdict verdict;
    bool marked, aborted; /* so says its ledger, until it has written and closed the file */
    bool waited;          /* on a ledger, so drains may have landed since MPI opened the file */
    bool locks;           /* each node should lock its page */
    uint64_t open_id;     /* of its ledger; or of an aborted one that it leaves as it is */
    char name[256];       /* by which to open that; or empty */
    struct error error;   /* why it is refused; or, if set, why it has no ledger */
};

/* Waits for any earlier open, and makes a ledger if the applicant is staging. Returns the
 * descriptor that holds node 0's lock on it, or -1. */
int admit(const struct applicant *applicant, struct admission *admission);
