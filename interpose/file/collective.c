/* A write begins by sharing what each node writes. From the shared values alone, every rank takes
 * the same branch: log in place, exchange into file domains, or write directly; each after a
 * collective fence if another node may hold some of those bytes.
 *
 * Each rank checks its own pieces against the pending map, and shares only the answers. So that
 * check is exact however the node's spans are coarsened, and its cost grows with the nodes and not
 * with their square. */
#include "interpose/file/collective.h"

#include "interpose/file/exchange.h"
#include "interpose/file/link.h"
#include "interpose/file/write.h"

#include <stdlib.h>

enum { SHARED_SPANS = 2 };

enum conflict {
    CONFLICT_IN_PLACE = 1 << 0,  /* if it is logged on its rank's node, or written directly */
    CONFLICT_EXCHANGED = 1 << 1, /* if it goes to the owners of its domains */
    CONFLICT_STRAY = 1 << 2,     /* the node may hold independent writes that no map lists */
};

/* What a rank, or a node, writes. */
struct share {
    struct run spans[SHARED_SPANS]; /* a length of 0 where unused */
    int64_t bytes, pieces;
    uint64_t drained_call;
    uint32_t conflicts;
    uint32_t stopped;
};

struct spread {
    struct share *of_ranks; /* of this node; on its leader */
    struct share *of_nodes;
    struct exchange *exchange;
};

bool spread_init(struct handle *handle)
{
    const struct team *team = &handle->team;
    struct spread *spread = handle->spread = calloc(1, sizeof *spread);
    if (!spread)
        return false;
    spread->of_ranks =
        calloc(team->node_rank == 0 ? (size_t)team->node_size : 1, sizeof(struct share));
    spread->of_nodes = calloc(team->nodes, sizeof(struct share));
    spread->exchange = exchange_new();
    return pending_init(&handle->map, team->nodes, handle->domain_size) && spread->of_ranks &&
           spread->of_nodes && spread->exchange;
}

void spread_free(struct handle *handle)
{
    pending_free(&handle->map);
    if (!handle->spread)
        return;
    free(handle->spread->of_ranks);
    free(handle->spread->of_nodes);
    exchange_free(handle->spread->exchange);
    free(handle->spread);
    handle->spread = NULL;
}

static void put_spans(struct share *share, struct span_set set)
{
    span_set_coarsen(&set, SHARED_SPANS);
    for (int i = 0; i < SHARED_SPANS; i++)
        share->spans[i] = i < set.count ? set.span[i].run : (struct run){0};
}

static struct share share_of_rank(const struct handle *handle, const struct footprint *footprint)
{
    struct share share = {.bytes = footprint->bytes, .pieces = footprint->pieces};
    put_spans(&share, footprint->spans);
    for (int i = 0; i < footprint->spans.count; i++) {
        const struct run *run = &footprint->spans.span[i].run;
        if (pending_overlaps(&handle->map, run, handle->team.node, NULL))
            share.conflicts |= CONFLICT_IN_PLACE;
        if (pending_overlaps(&handle->map, run, PENDING_DOMAINS, NULL))
            share.conflicts |= CONFLICT_EXCHANGED;
    }
    return share;
}

/* On the leader, once all of the node's ranks have entered the call. */
static struct share share_of_node(const struct handle *handle)
{
    const struct board *board = handle->link.board;
    struct share node = {.stopped = board->stopped, .drained_call = board->drained_call};
    if (!board_overlaps(board, WHOLE_FILE))
        node.drained_call = handle->calls;
    else if (board->strays)
        node.conflicts = CONFLICT_STRAY;
    struct span_set set = {0};
    for (int rank = 0; rank < handle->team.node_size; rank++) {
        const struct share *share = &handle->spread->of_ranks[rank];
        node.bytes += share->bytes;
        node.pieces += share->pieces;
        node.conflicts |= share->conflicts;
        for (int i = 0; i < SHARED_SPANS && share->spans[i].length; i++)
            span_set_add(&set, share->spans[i], 0);
    }
    /* Where the spans are exact, they show which of the ranks' pieces adjoin. */
    int64_t bytes = 0, pieces = 0;
    for (int i = 0; i < set.count; i++) {
        bytes += run_bytes(&set.span[i].run);
        pieces += set.span[i].run.count;
    }
    if (bytes <= node.bytes)
        node.pieces = MIN(node.pieces, pieces);
    put_spans(&node, set);
    return node;
}

static void share_all(struct handle *handle, const struct footprint *footprint)
{
    struct team *team = &handle->team;
    struct spread *spread = handle->spread;
    struct share mine = share_of_rank(handle, footprint);
    MPI_Request request;
    if (team->node_size == 1)
        spread->of_ranks[0] = mine;
    else if (PMPI_Igather(&mine, sizeof mine, MPI_BYTE, spread->of_ranks, sizeof mine, MPI_BYTE, 0,
                          team->node_comm, &request) == MPI_SUCCESS)
        team_wait(team, &request);
    if (team->node_rank == 0) {
        mine = share_of_node(handle);
        if (PMPI_Iallgather(&mine, sizeof mine, MPI_BYTE, spread->of_nodes, sizeof mine, MPI_BYTE,
                            team->leaders, &request) == MPI_SUCCESS)
            team_wait(team, &request);
    }
    team_broadcast_in_node(team, spread->of_nodes, team->nodes * sizeof mine);
}

/* Also takes in the nodes' drained marks. */
static struct share sum_up(struct handle *handle, bool *all_drained)
{
    struct share sum = {0};
    *all_drained = true;
    for (uint32_t node = 0; node < handle->team.nodes; node++) {
        const struct share *share = &handle->spread->of_nodes[node];
        sum.bytes += share->bytes;
        sum.pieces += share->pieces;
        sum.conflicts |= share->conflicts;
        sum.stopped = MAX(sum.stopped, share->stopped);
        *all_drained &=
            share->drained_call >= handle->calls && !(share->conflicts & CONFLICT_STRAY);
        pending_mark(&handle->map, node, share->drained_call);
    }
    pending_prune(&handle->map);
    if (sum.stopped > handle->link.board->stopped)
        handle->link.board->stopped = sum.stopped;
    return sum;
}

static void note_pending(struct handle *handle, bool exchanged, uint64_t call)
{
    for (uint32_t node = 0; node < handle->team.nodes; node++) {
        const struct run *spans = handle->spread->of_nodes[node].spans;
        for (int i = 0; i < SHARED_SPANS && spans[i].length; i++)
            pending_add(&handle->map, exchanged ? PENDING_DOMAINS : node, spans[i], call);
    }
}

int spread_write(struct handle *handle, struct stream *stream, const struct footprint *footprint,
                 struct error *error)
{
    struct team *team = &handle->team;
    bool all_drained;
    share_all(handle, footprint);

    struct share sum = sum_up(handle, &all_drained);
    enum reason reason =
        write_stop_reason(sum.stopped, sum.bytes / team->size, sum.pieces / team->size);
    bool exchanged = reason == REASON_NONE && sum.bytes < sum.pieces * SPREAD_LARGE_PIECE;
    /* A rank's own independent write must not be overtaken by its bytes going to another node. */
    unsigned conflicts = exchanged ? CONFLICT_EXCHANGED | CONFLICT_STRAY : CONFLICT_IN_PLACE;
    if ((sum.conflicts & conflicts) && !all_drained && fence_all_nodes(handle, error) < 0)
        return -1;

    uint64_t call = ++handle->calls;
    if (reason == REASON_NONE)
        note_pending(handle, exchanged, call);
    int result = reason == REASON_NONE ? 0 : fence_node(handle, footprint->bounds, error);
    if (exchanged)
        result = exchange_run(handle->spread->exchange, handle, stream, error);
    else if (result == 0)
        result = write_stream(handle, stream, reason, error);
    handle->link.slot->logged_call = call;
    link_ring(handle);
    /* Bytes logged in place are in the map, so a fence can wait for them. Others' are not until
     * they have arrived, and a write must not return before its bytes are safe. */
    if (result == 0)
        error->code = 0;
    return exchanged || reason != REASON_NONE ? team_agree(team, error) : result;
}
