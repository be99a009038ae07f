/* The planning of collective writes on any number of nodes, in one process and with no MPI. Each
 * node has a clock that its own work advances, and a message sets to no less than its sender's. */
#pragma once

#include "interpose/order/route.h"
#include "interpose/order/tree.h"

#include <stdlib.h>

enum { CLUSTER_MOST_RANKS = 64 };

/* What a node's leader keeps. Its other ranks keep less. */
struct leader {
    struct pending_map map;
    struct peak peak;
    struct tree_place place;
    struct tree_news news;
    struct write_summary sides[SIDES];
};

struct cluster_node {
    struct leader leader;
    uint64_t drained_call; /* as on its board */
    struct write_total total;
    int64_t clock_ns;
};

struct cluster {
    uint32_t nodes;
    int ranks; /* a node */
    uint64_t calls;
    struct cluster_node *node;
    /* What a rank writes in call number `calls` + 1. Nothing, if its length is 0. */
    struct run (*layout)(const struct cluster *cluster, uint32_t node, int rank);
    int64_t (*clock)(void); /* may be NULL */
};

static inline int64_t cluster_now(const struct cluster *cluster)
{
    return cluster->clock ? cluster->clock() : 0;
}

/* End with free(cluster->node). */
static inline void cluster_start(struct cluster *cluster, struct domains domains)
{
    if (!(cluster->node = calloc(cluster->nodes, sizeof *cluster->node)))
        abort();
    for (uint32_t i = 0; i < cluster->nodes; i++) {
        pending_init(&cluster->node[i].leader.map, i, cluster->nodes, domains);
        cluster->node[i].leader.place = tree_place(i, cluster->nodes);
    }
}

static inline struct footprint cluster_footprint(struct run run)
{
    struct footprint footprint = {0};
    if (run.length > 0) {
        footprint = footprint_of_range((struct range){run.start, run_end(&run)});
        footprint.spans.span[0].run = run;
        footprint.bytes = run_bytes(&run);
        footprint.pieces = run.count;
    }
    return footprint;
}

/* The ranks work side by side, so one of them is timed. */
static inline void cluster_sum_up(struct cluster *cluster, uint32_t index)
{
    struct cluster_node *node = &cluster->node[index];
    struct leader *leader = &node->leader;
    struct write_summary ranks[CLUSTER_MOST_RANKS];
    int64_t began_ns = 0;
    for (int rank = 0; rank < cluster->ranks; rank++) {
        struct footprint footprint = cluster_footprint(cluster->layout(cluster, index, rank));
        began_ns = rank == cluster->ranks - 1 ? cluster_now(cluster) : 0;
        ranks[rank] = summary_of_rank(&leader->map, &footprint);
    }
    leader->news =
        (struct tree_news){.own = summary_of_node(&leader->map, &leader->peak, node->drained_call),
                           .child = {SUMMARY_OF_NONE, SUMMARY_OF_NONE}};
    summary_add_ranks(&leader->news.own, ranks, cluster->ranks);
    node->clock_ns = cluster_now(cluster) - began_ns;
}

// NOLINTNEXTLINE(misc-no-recursion): the tree is as deep as the logarithm of the nodes
static inline void cluster_pass_up(struct cluster *cluster, uint32_t index)
{
    struct cluster_node *node = &cluster->node[index];
    cluster_sum_up(cluster, index);
    for (int i = 0; i < TREE_CHILDREN; i++) {
        if (node->leader.place.child[i] == TREE_NONE)
            continue;
        struct cluster_node *child = &cluster->node[node->leader.place.child[i]];
        cluster_pass_up(cluster, node->leader.place.child[i]);
        int64_t began_ns = cluster_now(cluster);
        node->leader.news.child[i] = tree_for_parent(&child->leader.news);
        child->clock_ns += cluster_now(cluster) - began_ns;
        node->clock_ns = MAX(node->clock_ns, child->clock_ns);
    }
}

// NOLINTNEXTLINE(misc-no-recursion): the same
static inline void cluster_pass_down(struct cluster *cluster, uint32_t index)
{
    struct cluster_node *node = &cluster->node[index];
    struct leader *leader = &node->leader;
    const uint32_t *children = leader->place.child;
    int64_t began_ns = cluster_now(cluster);
    tree_sides(&leader->news, leader->sides);
    for (int i = 0; i < TREE_CHILDREN; i++)
        if (children[i] != TREE_NONE)
            cluster->node[children[i]].leader.news.outside =
                tree_for_child(&leader->news, leader->sides, i);
    node->clock_ns += cluster_now(cluster) - began_ns;
    for (int i = 0; i < TREE_CHILDREN; i++) {
        if (children[i] != TREE_NONE) {
            cluster->node[children[i]].clock_ns = node->clock_ns;
            cluster_pass_down(cluster, children[i]);
        }
    }
}

static inline void cluster_share(struct cluster *cluster)
{
    uint32_t roots[2] = {0};
    while (!cluster->node[roots[0]].leader.place.is_root)
        roots[0] = cluster->node[roots[0]].leader.place.parent;
    roots[1] = cluster->node[roots[0]].leader.place.parent;
    struct cluster_node *root[] = {&cluster->node[roots[0]], &cluster->node[roots[1]]};
    for (int i = 0; i < 2; i++)
        cluster_pass_up(cluster, roots[i]);
    int64_t began_ns = cluster_now(cluster);
    for (int i = 0; i < 2; i++)
        root[!i]->leader.news.outside =
            tree_for_other_root(&root[i]->leader.place, &root[i]->leader.news);
    root[0]->clock_ns = root[1]->clock_ns =
        MAX(root[0]->clock_ns, root[1]->clock_ns) + cluster_now(cluster) - began_ns;
    for (int i = 0; i < 2; i++)
        cluster_pass_down(cluster, roots[i]);
}

/* One collective write. Returns the last node's route. */
static inline struct route cluster_write(struct cluster *cluster)
{
    struct route route = {0};
    cluster_share(cluster);
    for (struct cluster_node *node = cluster->node; node < cluster->node + cluster->nodes; node++) {
        struct leader *leader = &node->leader;
        int64_t began_ns = cluster_now(cluster);
        node->total = summary_total(leader->sides, SIDES, cluster->calls);
        summary_mark(&leader->map, &leader->peak, leader->sides, &node->total);
        route = route_across_nodes(&node->total, (int)cluster->nodes * cluster->ranks);
        if (route.fence_first)
            pending_mark_all(&leader->map, node->drained_call = cluster->calls);
        summary_enter(&leader->map, &leader->peak, leader->sides, &node->total, route.exchange,
                      cluster->calls + 1);
        node->clock_ns += cluster_now(cluster) - began_ns;
    }
    cluster->calls++;
    return route;
}
