/* The pending map: which nodes may still hold which bytes of a file, and since which collective
 * call. Its size depends only on the number of nodes. Pure code. */
#pragma once

#include "interpose/order/domains.h"
#include "interpose/types/span.h"

/* In place of a node: whichever owns each byte's file domain. */
#define PENDING_DOMAINS UINT32_MAX
/* In place of a node to leave out: none. */
#define PENDING_NOBODY (UINT32_MAX - 1)

struct pending_map {
    uint32_t nodes;
    struct domains domains;
    struct span_set *sets; /* one a node, and one for the domains */
    uint64_t *drained;     /* for each node, the last call known to be durable */
    bool empty;
    uint64_t advances; /* how often an element of `drained` has risen */
};

bool pending_init(struct pending_map *map, uint32_t nodes, struct domains domains);
void pending_free(struct pending_map *map);

static inline uint32_t pending_owner(const struct pending_map *map, int64_t offset)
{
    return domains_owner(map->domains, map->nodes, offset / map->domains.size);
}

void pending_add(struct pending_map *map, uint32_t node, struct run run, uint64_t call);
void pending_mark(struct pending_map *map, uint32_t node, uint64_t drained_call);
/* Marks every node, and prunes. */
void pending_mark_all(struct pending_map *map, uint64_t drained_call);
/* Forgets what the marks show to be drained. */
void pending_prune(struct pending_map *map);

/* Whether some bytes of `run` may be pending anywhere but in the set of `except`, which may be a
 * node, PENDING_DOMAINS or PENDING_NOBODY. Unless `calls` is NULL, it raises each node's element to
 * the call that the node must drain first. */
bool pending_overlaps(const struct pending_map *map, const struct run *run, uint32_t except,
                      uint64_t *calls);
/* The same for a node, leaving out its file domains too. */
bool pending_elsewhere(const struct pending_map *map, const struct run *run, uint32_t node,
                       uint64_t *calls);
/* One past the last byte that may be pending, leaving out the set of `except`; or 0. */
int64_t pending_end(const struct pending_map *map, uint32_t except);
