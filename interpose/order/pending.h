/* The pending map: which bytes of a file may still be pending, on which side of this node, and
 * since which collective call. Its size is fixed. Pure code. */
#pragma once

#include "common/format/ledger.h"
#include "interpose/order/domains.h"
#include "interpose/types/span.h"

/* The nodes with lower numbers than this one, itself, and those with higher ones. In most layouts
 * that is the order of their bytes too, so a side's spans leave out this node's bytes however much
 * they are coarsened. */
enum side { SIDE_BELOW, SIDE_OWN, SIDE_ABOVE, SIDES };

/* In place of a side: whichever node owns each byte's file domain. */
enum { PENDING_DOMAINS = SIDES, PENDING_SETS, PENDING_NOTES = 8 };

/* Where a query looks. */
enum pending_where {
    IN_OWN_PLACE = 1 << 0,
    IN_OTHERS_PLACES = 1 << 1,
    IN_OWN_DOMAINS = 1 << 2,
    IN_OTHERS_DOMAINS = 1 << 3,
    IN_PLACES = IN_OWN_PLACE | IN_OTHERS_PLACES,
    ELSEWHERE = IN_OTHERS_PLACES | IN_OTHERS_DOMAINS,
    NOT_IN_OWN_PLACE = ELSEWHERE | IN_OWN_DOMAINS,
    ANYWHERE = NOT_IN_OWN_PLACE | IN_OWN_PLACE,
};

struct pending_map {
    uint32_t node, nodes;
    struct domains domains;
    struct span_set sets[PENDING_SETS];
    uint64_t drained[SIDES];                /* the last call known to be durable on all its nodes */
    struct node_calls notes[PENDING_NOTES]; /* the latest such news of only part of a side */
    bool empty;
    uint64_t advances; /* how often it has had news of either kind */
};

void pending_init(struct pending_map *map, uint32_t node, uint32_t nodes, struct domains domains);

static inline uint32_t pending_owner(const struct pending_map *map, int64_t offset)
{
    return domains_owner(map->domains, map->nodes, offset / map->domains.size);
}

/* All nodes of the side, which may be none. */
struct node_calls pending_side(const struct pending_map *map, enum side side, uint64_t call);

/* `set` is a side or PENDING_DOMAINS. */
void pending_add(struct pending_map *map, int set, struct run run, uint64_t call);
/* Takes in that those nodes have drained that call. */
void pending_mark(struct pending_map *map, struct node_calls drained);
/* Marks every node, and prunes. */
void pending_mark_all(struct pending_map *map, uint64_t drained_call);
/* Whether the marks show it. */
bool pending_is_drained(const struct pending_map *map, struct node_calls calls);
/* Forgets what the marks show to be drained. */
void pending_prune(struct pending_map *map);

/* Whether some bytes of `run` may be pending there. Unless `needed` is NULL, it widens each side's
 * element, which starts as zeros, to what must be drained first. */
bool pending_overlaps(const struct pending_map *map, const struct run *run,
                      enum pending_where where, struct node_calls needed[SIDES]);
/* No byte from here on is pending, unless this node has logged it in place. */
int64_t pending_end(const struct pending_map *map);
