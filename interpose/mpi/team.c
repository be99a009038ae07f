#include "interpose/mpi/team.h"

#include <sched.h>
#include <stdlib.h>
#include <string.h>

enum { SPINS = 200, YIELD_NS = 10000000, LONGEST_SLEEP_NS = 500000, UNUSED_TAG = 32000 };

void team_borrow(struct team *team, MPI_Comm comm, pthread_mutex_t *lock)
{
    *team = (struct team){.comm = comm,
                          .lock = lock,
                          .nodes = 1,
                          .node_comm = MPI_COMM_NULL,
                          .leaders = MPI_COMM_NULL};
    PMPI_Comm_rank(comm, &team->rank);
    PMPI_Comm_size(comm, &team->size);
    team->node_rank = team->rank;
    team->node_size = team->size;
}

static void drop(MPI_Comm *comm)
{
    if (*comm != MPI_COMM_NULL)
        PMPI_Comm_free(comm);
}

/* MPI can run out of communicators, and the parent's error handler must not hear of that. Fails on
 * all of the team's ranks or on none. */
static bool split(struct team *team, MPI_Comm parent, int colour, MPI_Comm *part)
{
    MPI_Errhandler handler;
    PMPI_Comm_get_errhandler(parent, &handler);
    PMPI_Comm_set_errhandler(parent, MPI_ERRORS_RETURN);
    bool failed = PMPI_Comm_split(parent, colour, team->rank, part) != MPI_SUCCESS;
    PMPI_Comm_set_errhandler(parent, handler);
    PMPI_Errhandler_free(&handler);
    if (failed)
        *part = MPI_COMM_NULL;
    if (*part != MPI_COMM_NULL)
        PMPI_Comm_set_errhandler(*part, MPI_ERRORS_ARE_FATAL);
    failed = team_any(team, failed);
    if (failed)
        drop(part);
    return !failed;
}

/* Made by a split rather than a dup, which would run the program's attribute callbacks. */
bool team_settle(struct team *team)
{
    MPI_Comm own = MPI_COMM_NULL;
    if (team->owns_comm)
        return true;
    if (team->size > 1 && !split(team, team->comm, 0, &own))
        return false;
    team->comm = own;
    team->owns_comm = true;
    return true;
}

/* Only a leader has a row for each node, and only for a moment. */
static bool make_roster(struct team *team)
{
    bool leads = team->node_rank == 0;
    int *ranks = malloc((size_t)team->node_size * sizeof *ranks);
    struct roster_row *rows = malloc((leads ? MAX(team->nodes, 1) : 1) * sizeof *rows);
    bool ready = ranks && rows;
    if (!team_any(team, !ready) && ready) {
        PMPI_Gather(&team->rank, 1, MPI_INT, ranks, 1, MPI_INT, 0, team->node_comm);
        if (leads) {
            struct roster_row own = roster_of_node((int)team->node, ranks, team->node_size);
            PMPI_Allgather(&own, sizeof own, MPI_BYTE, rows, sizeof own, MPI_BYTE, team->leaders);
            team->roster_rows = roster_merge(rows, (int)team->nodes);
        }
        team_broadcast_in_node(team, &team->roster_rows, sizeof team->roster_rows);
        size_t size = (size_t)MAX(team->roster_rows, 1) * sizeof *rows;
        team->roster = malloc(size);
        if (team->roster && leads)
            memcpy(team->roster, rows, size);
        if (!team_any(team, !team->roster))
            team_broadcast_in_node(team, team->roster, size);
    }
    free(ranks);
    free(rows);
    return team->roster;
}

/* Peers are spread over each node's ranks, so that no one rank takes all that comes in. */
int team_peer(const struct team *team, uint32_t node)
{
    return roster_pick(team->roster, team->roster_rows, (int)node,
                       team->node_rank + (int)team->node);
}

bool team_split(struct team *team, uint64_t node_id)
{
    /* A colour has 31 bits, too few to tell thousands of random ids apart. */
    MPI_Comm alike;
    bool made = split(team, team->comm, (int)(node_id & INT32_MAX), &alike) &&
                split(team, alike, (int)(node_id >> 33), &team->node_comm);
    drop(&alike);
    int node_rank = 0;
    if (made)
        PMPI_Comm_rank(team->node_comm, &node_rank);
    if (!made || !split(team, team->comm, node_rank == 0 ? 0 : MPI_UNDEFINED, &team->leaders)) {
        drop(&team->node_comm);
        return false;
    }
    team->node_rank = node_rank;
    PMPI_Comm_size(team->node_comm, &team->node_size);
    int place[2] = {0, 0};
    if (team->node_rank == 0) {
        PMPI_Comm_rank(team->leaders, &place[0]);
        PMPI_Comm_size(team->leaders, &place[1]);
    }
    team_broadcast_in_node(team, place, sizeof place);
    team->node = (uint32_t)place[0];
    team->nodes = (uint32_t)place[1];
    return make_roster(team);
}

void team_free(struct team *team)
{
    drop(&team->leaders);
    drop(&team->node_comm);
    if (team->owns_comm)
        drop(&team->comm);
    team->comm = MPI_COMM_NULL;
    free(team->roster);
    team->roster = NULL;
}

void team_progress(const struct team *team)
{
    if (bridge->caller()->in_guard)
        return;
    int found;
    MPI_Comm comm = team->comm == MPI_COMM_NULL && mpi_has_world() ? MPI_COMM_WORLD : team->comm;
    /* A probe that finds a message makes no progress, hence a tag that is unlikely to match. */
    if (comm != MPI_COMM_NULL)
        PMPI_Iprobe(MPI_ANY_SOURCE, UNUSED_TAG, comm, &found, MPI_STATUS_IGNORE);
}

static inline void relax(void)
{
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("yield");
#endif
}

void team_pause(struct team *team, struct patience *patience)
{
    if (patience->steps++ < SPINS) {
        relax();
        return;
    }
    int64_t now = now_ns();
    if (!patience->began_ns)
        patience->began_ns = now;
    int64_t waited = now - patience->began_ns;
    if (team->lock)
        pthread_mutex_unlock(team->lock);
    team_progress(team);
    if (waited < YIELD_NS)
        sched_yield();
    else
        nanosleep(&(struct timespec){0, MIN(waited / 64, LONGEST_SLEEP_NS)}, NULL);
    if (team->lock)
        pthread_mutex_lock(team->lock);
    if (team->tick && waited >= YIELD_NS)
        team->tick(team->context, waited / 1000000);
}

void team_wait(struct team *team, MPI_Request *request)
{
    /* A test takes as long as many spins. */
    struct patience patience = {.steps = SPINS * 3 / 4};
    for (int done = 0; PMPI_Test(request, &done, MPI_STATUS_IGNORE), !done;)
        team_pause(team, &patience);
}

void team_barrier(struct team *team)
{
    MPI_Request request;
    if (team->size > 1 && PMPI_Ibarrier(team->comm, &request) == MPI_SUCCESS)
        team_wait(team, &request);
}

static void broadcast(struct team *team, MPI_Comm comm, int root, void *data, size_t size)
{
    MPI_Request request;
    if (PMPI_Ibcast(data, (int)size, MPI_BYTE, root, comm, &request) == MPI_SUCCESS)
        team_wait(team, &request);
}

void team_broadcast(struct team *team, void *data, size_t size)
{
    if (team->size > 1)
        broadcast(team, team->comm, 0, data, size);
}

void team_broadcast_in_node(struct team *team, void *data, size_t size)
{
    if (team->node_size > 1)
        broadcast(team, team->node_comm == MPI_COMM_NULL ? team->comm : team->node_comm, 0, data,
                  size);
}

void team_swap(struct team *team, uint32_t node, const void *sent, size_t sent_size, void *received,
               size_t received_size)
{
    MPI_Request receiving, sending;
    if (received_size)
        PMPI_Irecv(received, (int)received_size, MPI_BYTE, (int)node, 0, team->leaders, &receiving);
    if (sent_size) {
        PMPI_Isend(sent, (int)sent_size, MPI_BYTE, (int)node, 0, team->leaders, &sending);
        team_wait(team, &sending);
    }
    if (received_size)
        team_wait(team, &receiving);
}

void team_reduce(struct team *team, int64_t *values, int count, MPI_Op operation)
{
    MPI_Request request;
    if (team->size > 1 && PMPI_Iallreduce(MPI_IN_PLACE, values, count, MPI_INT64_T, operation,
                                          team->comm, &request) == MPI_SUCCESS)
        team_wait(team, &request);
}

int64_t team_sum_below(struct team *team, int64_t value)
{
    MPI_Request request;
    int64_t sum = 0;
    if (team->size > 1 &&
        PMPI_Iexscan(&value, &sum, 1, MPI_INT64_T, MPI_SUM, team->comm, &request) == MPI_SUCCESS)
        team_wait(team, &request);
    return team->rank == 0 ? 0 : sum;
}

bool team_any(struct team *team, bool flag)
{
    int64_t value = flag;
    team_reduce(team, &value, 1, MPI_MAX);
    return value;
}

int team_agree(struct team *team, struct error *error)
{
    int64_t first = error->code ? team->rank : team->size;
    team_reduce(team, &first, 1, MPI_MIN);
    if (first < team->size && team->size > 1)
        broadcast(team, team->comm, (int)first, error, sizeof *error);
    return first < team->size ? -1 : 0;
}
