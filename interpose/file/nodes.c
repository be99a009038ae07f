#include "interpose/file/nodes.h"

#include <stdlib.h>

bool nodes_init(struct nodes *nodes, const struct team *team, struct domains domains)
{
    pending_init(&nodes->map, team->node, team->nodes, domains);
    if (team->nodes > 1)
        nodes->place = tree_place(team->node, team->nodes);
    nodes->of_ranks =
        calloc(team->node_rank == 0 ? (size_t)team->node_size : 1, sizeof *nodes->of_ranks);
    nodes->exchange = exchange_new();
    return nodes->of_ranks && nodes->exchange;
}

void nodes_free(struct nodes *nodes)
{
    free(nodes->of_ranks);
    exchange_free(nodes->exchange);
    *nodes = (struct nodes){.map.empty = true};
}

/* On the leader, once all of the node's ranks have entered the call. */
static struct write_summary sum_up_node(const struct nodes *nodes, const struct board *board,
                                        int ranks)
{
    uint64_t drained_call = board->drained_call;
    bool pending = board_overlaps(board, WHOLE_FILE);
    struct write_summary node =
        summary_of_node(&nodes->map, &nodes->peak, pending ? drained_call : nodes->calls);
    node.stopped = board->stopped;
    node.leased = board_leased(board);
    node.conflicts = pending && board->unmapped ? CONFLICT_UNMAPPED : 0;
    summary_add_ranks(&node, nodes->of_ranks, ranks);
    return node;
}

static void pass_along_tree(const struct tree_place *place, struct team *team,
                            struct write_summary own, struct write_summary sides[SIDES])
{
    struct tree_news news = {.own = own, .child = {SUMMARY_OF_NONE, SUMMARY_OF_NONE}};
    for (int i = 0; i < TREE_CHILDREN; i++)
        if (place->child[i] != TREE_NONE)
            team_swap(team, place->child[i], NULL, 0, &news.child[i], sizeof news.child[i]);
    if (place->is_root) {
        struct surroundings theirs = tree_for_other_root(place, &news);
        team_swap(team, place->parent, &theirs, sizeof theirs, &news.outside, sizeof news.outside);
    } else {
        struct write_summary row = tree_for_parent(&news);
        team_swap(team, place->parent, &row, sizeof row, &news.outside, sizeof news.outside);
    }
    tree_sides(&news, sides);
    for (int i = 0; i < TREE_CHILDREN; i++) {
        if (place->child[i] == TREE_NONE)
            continue;
        struct surroundings around = tree_for_child(&news, sides, i);
        team_swap(team, place->child[i], &around, sizeof around, NULL, 0);
    }
}

struct write_total nodes_share(struct nodes *nodes, struct team *team, struct board *board,
                               const struct footprint *footprint, bool may_be_hole)
{
    struct write_summary mine = summary_of_rank(&nodes->map, footprint);
    mine.conflicts |= may_be_hole ? 0 : CONFLICT_HOLE;
    MPI_Request request;
    if (team->node_size == 1)
        nodes->of_ranks[0] = mine;
    else if (PMPI_Igather(&mine, sizeof mine, MPI_BYTE, nodes->of_ranks, sizeof mine, MPI_BYTE, 0,
                          team->node_comm, &request) == MPI_SUCCESS)
        team_wait(team, &request);
    if (team->node_rank == 0)
        pass_along_tree(&nodes->place, team, sum_up_node(nodes, board, team->node_size),
                        nodes->sides);
    team_broadcast_in_node(team, nodes->sides, sizeof nodes->sides);

    struct write_total total = summary_total(nodes->sides, SIDES, nodes->calls);
    summary_mark(&nodes->map, &nodes->peak, nodes->sides, &total);
    if (total.stopped > board->stopped)
        board->stopped = total.stopped;
    return total;
}

/* A resize through another handle, or a guard, may have cut the peak off. It first waited for the
 * ledger to show those bytes drained. */
int64_t nodes_pending_end(struct nodes *nodes, const struct pfs_file *file)
{
    struct node_calls holder = nodes->peak.holder;
    struct ledger ledger;
    struct ledger_page page;
    struct error ignored;
    if (nodes->peak.end == 0 || holder.first == nodes->map.node ||
        pending_is_drained(&nodes->map, holder))
        return 0;
    if (ledger_open(&file->ledger, &ledger, &ignored) < 0)
        return nodes->peak.end;
    bool drained = ledger.header.open_id == file->open_id &&
                   ledger_read_page(&ledger, holder.first, &page, &ignored) == 0 &&
                   page.drained_call >= holder.call;
    ledger_close(&ledger);
    if (!drained)
        return nodes->peak.end;
    holder.call = page.drained_call;
    pending_mark(&nodes->map, holder);
    pending_prune(&nodes->map);
    return 0;
}
