/* Which ranks each node has, in a few numbers for any regular placement. Pure code. */
#pragma once

#include "common/base/base.h"

/* Nodes that are alike, from `node` up to the next row's. Node `node + n` has the ranks
 * `rank + n * node_step + i * rank_step`, for each i below `ranks`, and perhaps more. */
struct roster_row {
    int node, rank, node_step, rank_step, ranks;
};

/* The row of one node: as many of its ascending ranks as are evenly spaced. */
struct roster_row roster_of_node(int node, const int *ranks, int count);
/* Takes a row for each node, and merges them in place. Returns how many are left. */
int roster_merge(struct roster_row *rows, int nodes);
/* One of the node's ranks. Choices in a row are spread over them. */
int roster_pick(const struct roster_row *rows, int count, int node, int choice);
