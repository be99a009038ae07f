#include "interpose/file/nodes.h"

#include <stdlib.h>

bool nodes_init(struct nodes *nodes, const struct team *team, struct domains domains)
{
    nodes->of_ranks =
        calloc(team->node_rank == 0 ? (size_t)team->node_size : 1, sizeof *nodes->of_ranks);
    nodes->of_nodes = calloc(team->nodes, sizeof *nodes->of_nodes);
    nodes->exchange = exchange_new();
    return pending_init(&nodes->map, team->nodes, domains) && nodes->of_ranks && nodes->of_nodes &&
           nodes->exchange;
}

void nodes_free(struct nodes *nodes)
{
    pending_free(&nodes->map);
    free(nodes->of_ranks);
    free(nodes->of_nodes);
    exchange_free(nodes->exchange);
    *nodes = (struct nodes){.map.empty = true};
}

/* On the leader, once all of the node's ranks have entered the call. */
static struct write_summary sum_up_node(const struct nodes *nodes, const struct board *board,
                                        int ranks)
{
    struct write_summary node = {.stopped = board->stopped,
                                 .drained_call = board->drained_call,
                                 .leased = board_leased(board)};
    if (!board_overlaps(board, WHOLE_FILE))
        node.drained_call = nodes->calls;
    else if (board->unmapped)
        node.conflicts = CONFLICT_UNMAPPED;
    summary_add_ranks(&node, nodes->of_ranks, ranks);
    return node;
}

struct write_total nodes_share(struct nodes *nodes, struct team *team, struct board *board,
                               const struct footprint *footprint, bool may_be_hole)
{
    struct write_summary mine = summary_of_rank(&nodes->map, team->node, footprint);
    mine.conflicts |= may_be_hole ? 0 : CONFLICT_HOLE;
    MPI_Request request;
    if (team->node_size == 1)
        nodes->of_ranks[0] = mine;
    else if (PMPI_Igather(&mine, sizeof mine, MPI_BYTE, nodes->of_ranks, sizeof mine, MPI_BYTE, 0,
                          team->node_comm, &request) == MPI_SUCCESS)
        team_wait(team, &request);
    if (team->node_rank == 0) {
        mine = sum_up_node(nodes, board, team->node_size);
        if (PMPI_Iallgather(&mine, sizeof mine, MPI_BYTE, nodes->of_nodes, sizeof mine, MPI_BYTE,
                            team->leaders, &request) == MPI_SUCCESS)
            team_wait(team, &request);
    }
    team_broadcast_in_node(team, nodes->of_nodes, team->nodes * sizeof mine);

    for (uint32_t node = 0; node < team->nodes; node++)
        pending_mark(&nodes->map, node, nodes->of_nodes[node].drained_call);
    pending_prune(&nodes->map);
    struct write_total total = summary_total(nodes->of_nodes, team->nodes, nodes->calls);
    if (total.stopped > board->stopped)
        board->stopped = total.stopped;
    return total;
}

static bool mark_drained(void *map, uint32_t node, const struct ledger_page *page)
{
    pending_mark(map, node, page->drained_call);
    return false;
}

void nodes_read_ledger(struct nodes *nodes, const struct pfs_file *file)
{
    struct ledger ledger;
    struct error ignored;
    if (nodes->map.empty || ledger_open(&file->ledger, &ledger, &ignored) < 0)
        return;
    if (ledger.header.open_id == file->open_id)
        (void)ledger_find_page(&ledger, 0, nodes->map.nodes, mark_drained, &nodes->map, &ignored);
    ledger_close(&ledger);
    pending_prune(&nodes->map);
}
