/* The tree along which the nodes pass the summaries of a collective write. Pure code.
 *
 * A node's subtree is a row of nodes with itself in the middle. Summaries of subtrees go up, and
 * each node gets back those of the rows on either side of its subtree. So a node has at most three
 * neighbours, and learns what the others write apart from what it writes itself, which an allreduce
 * could not tell it. Each half of the nodes has its own root, and the two answer each other: two
 * nodes need one exchange. */
#pragma once

#include "interpose/order/summary.h"

#define TREE_NONE UINT32_MAX
enum { TREE_LOWER, TREE_UPPER, TREE_CHILDREN };

struct tree_place {
    uint32_t node;
    uint32_t parent; /* of a root: the other root */
    bool is_root;
    uint32_t child[TREE_CHILDREN]; /* or TREE_NONE */
};

/* What the nodes outside a subtree write. */
struct surroundings {
    struct write_summary below, above;
};

/* What a node gathers during one call. */
struct tree_news {
    struct write_summary own;
    struct write_summary child[TREE_CHILDREN]; /* SUMMARY_OF_NONE where there is none */
    struct surroundings outside;
};

/* There are at least two nodes. */
struct tree_place tree_place(uint32_t node, uint32_t nodes);

/* These need `own` and `child`. */
struct write_summary tree_for_parent(const struct tree_news *news);
struct surroundings tree_for_other_root(const struct tree_place *place,
                                        const struct tree_news *news);

/* These need `outside` too, and the second the result of the first. */
void tree_sides(const struct tree_news *news, struct write_summary sides[SIDES]);
struct surroundings tree_for_child(const struct tree_news *news,
                                   const struct write_summary sides[SIDES], int child);
