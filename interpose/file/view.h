/* Where in the file a handle's accesses go. The MPI calls keep it up to date. */
#pragma once

#include "interpose/types/layout.h"

#include <mpi.h>

/* A split collective between its beginning and its end. */
struct split {
    unsigned traits; /* of the call that began it; 0 if none is under way */
    bool ours;       /* MPI knows nothing of it */
    int64_t bytes;
};

struct view {
    int64_t displacement, etype_size;
    struct layout *layout; /* NULL if the filetype could not be decoded */
    MPI_Offset shared;     /* where an ordered access left the shared pointer */
    bool knows_shared;     /* and this rank has not let MPI move it since */
    bool native;           /* the data representation */
    MPI_Offset pointer;    /* the individual one, in etypes; MPI's own is not used */
    bool mid_etype;        /* but now it is: only MPI's can stand inside etype number `pointer` */

    /* On several nodes; see sieve_agree. */
    bool fine;        /* some rank's pieces are under STREAM_FINE_PIECE */
    bool sieves;      /* independent writes go to sieve_write, and are not logged */
    bool two_phase;   /* nonblocking collective ones go to MPI, which merges the ranks' pieces */
    bool keeps_ban;   /* MPI was handed a write, and may not have made it yet */
    int brief_writes; /* see sieve_rule_way */
};
