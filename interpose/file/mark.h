/* The mark on a file that lacks an earlier open's data, and the ways that an open removes it. */
#pragma once

#include "interpose/file/pfs_file.h"
#include "interpose/mpi/team.h"
#include "interpose/types/stream.h"

struct mark {
    bool set;        /* the ledger says that an earlier open's data is missing */
    bool aborted;    /* or that the last writer never closed the file */
    bool spoiled;    /* a write has failed, so the sum tells nothing */
    uint64_t tiling; /* a sum over the ends of all written extents */
};

/* Call for all that a handle sets out to write. */
void mark_count(struct mark *mark, const struct parcel *parcel);
/* Adds up what the ranks have written. Collective. */
void mark_total(struct mark *mark, struct team *team);
/* After that, on one rank: removes the mark if each of the `size` bytes was written just once. */
void mark_review(const struct mark *mark, const struct pfs_file *file, int64_t size);
/* Takes the mark out of the ledger. On one rank. */
void mark_remove(const struct pfs_file *file);
