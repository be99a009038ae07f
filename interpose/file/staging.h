/* A staged handle's log, and the board that it shares with the other ranks of its node. */
#pragma once

#include "common/stage/reader.h"
#include "common/stage/writer.h"
#include "interpose/file/waiting.h"

struct staging {
    struct link link; /* its board is NULL unless the handle is attached or staged */
    struct writer writer;
    struct reader *reader; /* NULL until a read needs one */
    uint32_t leader_slot;  /* that of the node's first rank, which holds the barrier */
    uint64_t expected;     /* of its count of arrivals */
};

/* After this, staging_close is safe. */
void staging_init(struct staging *staging, struct waiting *waiting);
/* Drops the connection, the log and the board, with no word to the daemon. */
void staging_close(struct staging *staging);

/* Logs `rest`, and adds to `*logged`. If the spool cannot take it all, it says so once for the
 * node, leaves in `rest` what is not logged, and returns the errno value; else 0. */
int staging_append(struct staging *staging, struct unwritten *rest, int64_t *logged);
/* A count that the node's ranks share, and that only grows. */
_Atomic uint64_t *staging_arrivals(const struct staging *staging);
/* Returns its value once they have added so much more. Each of them must call this alike. */
uint64_t staging_expect(struct staging *staging, int64_t more);
/* Orders what follows after all that this node's ranks did before the call. Collective. */
void staging_barrier(struct staging *staging, struct team *team);
