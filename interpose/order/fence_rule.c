#include "interpose/order/fence_rule.h"

bool fence_rule_mapped(const struct pending_map *map, const struct footprint *footprint,
                       enum pending_where where, struct node_calls needed[SIDES])
{
    bool found = false;
    for (int i = 0; !map->empty && i < footprint->spans.count; i++)
        found |= pending_overlaps(map, &footprint->spans.span[i].run, where, needed);
    return found;
}

bool fence_rule_own_node(const struct board *board, const struct pending_map *map,
                         const struct footprint *footprint)
{
    if (map && !board->unmapped && !fence_rule_mapped(map, footprint, ANYWHERE, NULL))
        return false;
    return board_overlaps(board, footprint->bounds);
}

bool fence_rule_needs_size(const struct board *board, const struct pending_map *map,
                           struct range read)
{
    return read.start < read.end &&
           (board_pending_end(board) > read.start || pending_end(map) > read.start);
}

bool fence_cost_add(struct fence_cost *cost, int limit, int64_t began_ns, int64_t ended_ns)
{
    if (cost->count++ == 0) {
        cost->since_ns = began_ns;
        cost->waited_ns = 0;
    }
    cost->waited_ns += ended_ns - began_ns;
    if (!limit || cost->count < limit)
        return false;
    cost->count = 0;
    return 2 * cost->waited_ns > ended_ns - cost->since_ns;
}
