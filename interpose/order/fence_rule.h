/* Whether an access must fence, and whether fences have come to cost too much. Pure code. */
#pragma once

#include "interpose/order/pending.h"
#include "interpose/types/stream.h"

/* pending_overlaps for a whole access. To a read from the logs, only bytes ELSEWHERE are an
 * obstacle. */
bool fence_rule_mapped(const struct pending_map *map, const struct footprint *footprint,
                       enum pending_where where, struct node_calls needed[SIDES]);

/* Whether this node's logs may hold some of them. The board has only the bounds of each log, but
 * the map knows of the gaps where formats such as HDF5 put their metadata. `map` is NULL for a file
 * on one node. */
bool fence_rule_own_node(const struct board *board, const struct pending_map *map,
                         const struct footprint *footprint);

/* A read below pending bytes, but past the file's present end, must find zeros and not the end.
 * Whether bytes are pending so high that the file's size has to be asked. */
bool fence_rule_needs_size(const struct board *board, const struct pending_map *map,
                           struct range read);

struct fence_cost {
    int count;
    int64_t since_ns, waited_ns;
};

/* Counts a fence. True after `limit` of them that took most of the time since the first began:
 * staging has then stopped paying. A limit of 0 is never reached. */
bool fence_cost_add(struct fence_cost *cost, int limit, int64_t began_ns, int64_t ended_ns);
