/* The shared pointer, for ranks that use it alone while MPI's own is behind (see calls/ordered.c).
 *
 * On one node it is a number on the board. On several it is in a page of the ledger, under a lock.
 * So a job that is killed leaves no file of it. It means nothing once its open has ended. */
#pragma once

#include "common/ledger/ledger.h"
#include "interpose/file/staging.h"

struct shared_pointer {
    bool used; /* ever, by this rank */
    bool is_open;
    struct ledger ledger;
};

/* Moves the pointer on by `step`, and returns where it was, or -1. It begins at `first`. */
int64_t shared_pointer_add(struct shared_pointer *pointer, const struct staging *staging,
                           const struct waiting *waiting, int64_t first, int64_t step,
                           struct error *error);
void shared_pointer_close(struct shared_pointer *pointer);
