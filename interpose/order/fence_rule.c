#include "interpose/order/fence_rule.h"

static bool map_overlaps(const struct pending_map *map, const struct footprint *footprint,
                         uint32_t except, uint64_t *calls)
{
    bool found = false;
    for (int i = 0; !map->empty && i < footprint->spans.count; i++)
        found |= pending_overlaps(map, &footprint->spans.span[i].run, except, calls);
    return found;
}

bool fence_rule_other_nodes(const struct pending_map *map, uint32_t node,
                            const struct footprint *footprint, uint64_t *calls)
{
    return map_overlaps(map, footprint, node, calls);
}

bool fence_rule_elsewhere(const struct pending_map *map, uint32_t node,
                          const struct footprint *footprint, uint64_t *calls)
{
    bool found = false;
    for (int i = 0; !map->empty && i < footprint->spans.count; i++)
        found |= pending_elsewhere(map, &footprint->spans.span[i].run, node, calls);
    return found;
}

bool fence_rule_own_node(const struct board *board, const struct pending_map *map,
                         const struct footprint *footprint)
{
    if (map && !board->unmapped && !map_overlaps(map, footprint, PENDING_NOBODY, NULL))
        return false;
    return board_overlaps(board, footprint->bounds);
}

bool fence_rule_needs_size(const struct board *board, const struct pending_map *map, uint32_t node,
                           struct range read)
{
    return read.start < read.end &&
           (board_pending_end(board) > read.start || pending_end(map, node) > read.start);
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
