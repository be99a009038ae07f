/* The ranks that opened a file together, and how they agree. Every collective here is nonblocking
 * underneath, so that a waiting rank gives up its core and its handle's lock. */
#pragma once

#include "interpose/mpi/real.h"
#include "interpose/mpi/roster.h"

#include <pthread.h>

struct team {
    MPI_Comm comm; /* the program's during the open; then a duplicate, or none for a single rank */
    bool owns_comm;
    int rank, size;
    pthread_mutex_t *lock; /* held by the caller of any function here; may be NULL */
    void (*tick)(void *context, int64_t waited_ms); /* may be NULL; called during a wait */
    void *context;

    /* A node is the ranks that reach one daemon. Its first rank is its leader. */
    uint32_t node, nodes;
    int node_rank, node_size;
    MPI_Comm node_comm, leaders; /* only with several nodes; `leaders` only on those */
    struct roster_row *roster;
    int roster_rows;
};

void team_borrow(struct team *team, MPI_Comm comm, pthread_mutex_t *lock);
/* Stops using the program's communicator. Collective; false on all ranks, and nothing changed, if
 * MPI has no communicator to spare. */
bool team_settle(struct team *team);
/* Groups the ranks by `node_id`. Collective; false if MPI or this rank is out of room. */
bool team_split(struct team *team, uint64_t node_id);
void team_free(struct team *team);
/* The rank of that node that takes this rank's bytes. */
int team_peer(const struct team *team, uint32_t node);

/* One step of a wait. Spins at first, then yields, then sleeps, and keeps MPI's progress going. */
struct patience {
    int64_t steps, began_ns;
};

void team_pause(struct team *team, struct patience *patience);
void team_progress(const struct team *team);
void team_wait(struct team *team, MPI_Request *request);

void team_barrier(struct team *team);
/* From rank 0. */
void team_broadcast(struct team *team, void *data, size_t size);
/* From each leader to its node. */
void team_broadcast_in_node(struct team *team, void *data, size_t size);
/* Between two leaders: sends to the node's, and receives from it. A size of 0 leaves that out. */
void team_swap(struct team *team, uint32_t node, const void *sent, size_t sent_size, void *received,
               size_t received_size);
void team_reduce(struct team *team, int64_t *values, int count, MPI_Op operation);
/* The sum of `value` over the lower ranks. */
int64_t team_sum_below(struct team *team, int64_t value);
bool team_any(struct team *team, bool flag);
/* Gives every rank the error of the first rank that has one. Returns -1 if any has. */
int team_agree(struct team *team, struct error *error);
