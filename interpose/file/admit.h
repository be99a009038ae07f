/* Dealing with the ledger at an open. One rank does so for all. */
#pragma once

#include "interpose/file/pfs_file.h"
#include "interpose/mpi/team.h"

struct applicant {
    const struct pfs_file *file;
    const struct team *team;
    int amode;
    bool staging; /* it wants a ledger of its own */
};

enum admission_verdict {
    ADMIT_STAGED,  /* this open has made its ledger */
    ADMIT_ALONE,   /* no other open owes the file anything, and this one has no ledger */
    ADMIT_SHARED,  /* another open is live, and has drained what it had */
    ADMIT_REFUSED, /* the file is incomplete */
};

struct admission {
    enum admission_verdict verdict;
    bool marked;
    bool waited;        /* on a ledger, so drains may have landed since MPI opened the file */
    uint64_t open_id;   /* of the ledger that has the mark */
    struct error error; /* why it is refused; or, if set, why it has no ledger */
};

/* Waits for any earlier open, and makes a ledger if the applicant is staging. */
void admit(const struct applicant *applicant, struct admission *admission);
