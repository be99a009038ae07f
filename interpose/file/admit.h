/* What an open does about the ledger. One rank decides for all. */
#pragma once

#include "interpose/file/handle.h"

#include <sys/stat.h>

enum admission_verdict {
    ADMIT_STAGED,  /* this open has made its ledger */
    ADMIT_ALONE,   /* no other open owes the file anything, and this one has no ledger */
    ADMIT_SHARED,  /* another open is live, and has drained what it had */
    ADMIT_REFUSED, /* the file is incomplete */
};

struct admission {
    enum admission_verdict verdict;
    bool marked;
    uint64_t open_id;   /* of the ledger that has the mark */
    struct error error; /* why it is refused; or, if set, why it has no ledger */
};

/* Waits for any earlier open, and makes a ledger if `staging`. */
void admit(struct handle *handle, const struct stat *target, bool staging,
           struct admission *admission);

/* Waits for any earlier open of a file, has MPI delete it, and clears its ledger away. */
int admit_deletion(const char *name, const struct settings *settings, const word *arguments);
