/* One read or write, whatever its form: a place in the view, a buffer and a type. */
#pragma once

#include "interpose/file/view.h"
#include "interpose/mpi/real.h"
#include "interpose/types/stream.h"

struct access {
    enum call call;
    unsigned traits;
    MPI_Offset offset; /* in etypes */
    void *buffer;
    int64_t count;
    MPI_Datatype type;
    void *result; /* a status, a request, or nothing */

    int class;   /* what is wrong with the arguments, or MPI_SUCCESS */
    bool raised; /* and the error handler has been called */
    int64_t bytes;
    struct layout *memory; /* NULL if it is not needed or cannot be decoded */
    bool unshared;         /* it was at the shared pointer; see ordered_unshare */
    bool mid_etype;        /* it may begin or end inside an etype, so it is left to MPI */
    bool located;          /* `stream` and `footprint` are exact */
    struct stream stream;
    struct footprint footprint;
};

/* Whether all ranks are in the call at once, so that they can agree on something. */
static inline bool access_is_collective(const struct access *access)
{
    return (access->traits & (ALL | NONBLOCKING)) == ALL;
}

static inline bool access_moves_pointer(const struct access *access)
{
    return !(access->traits & (AT | SHARED));
}

/* In this order. The caller releases `memory` at the end. */
void access_unpack(struct access *access, enum call call, const word *arguments);
/* Checks the arguments, and counts the bytes; only that, for a call that MPI will get anyway. No
 * lock may be held. */
void access_measure(struct access *access, MPI_File file, bool for_mpi);
/* Finds the bytes in the file, and moves the individual pointer past them. */
void access_locate(struct access *access, struct view *view, bool in_split);
/* Readies the stream. False if only MPI can get at the buffer. `*gathered` is allocated when a
 * write first needs it, and is the caller's to keep. */
bool access_prepare_memory(struct access *access, char **gathered);
