/* What ranks and nodes tell each other at the start of a collective write on several nodes. Pure
 * code.
 *
 * Each rank checks its own pieces against the pending map, and shares only the answers. So that
 * check is exact however the node's spans are coarsened, and its cost grows with the nodes and not
 * with their square. */
#pragma once

#include "interpose/order/pending.h"
#include "interpose/types/stream.h"

enum { SUMMARY_SPANS = 2 };

/* When the write may meet bytes that are pending on another node. */
enum conflict {
    CONFLICT_IN_PLACE = 1 << 0,  /* if it is logged on its rank's node, or written directly */
    CONFLICT_EXCHANGED = 1 << 1, /* if it goes to the owners of its domains */
    CONFLICT_UNMAPPED = 1 << 2,  /* the node may hold independent writes that no map lists */
    CONFLICT_HOLE = 1 << 3,      /* not with a node: a hole would not do in its place */
};

/* What a rank, or a node, writes. */
struct write_summary {
    struct run spans[SUMMARY_SPANS]; /* a length of 0 where unused */
    int64_t bytes, pieces;
    struct range leased; /* bounds what the node has pending under leases */
    uint64_t drained_call;
    uint32_t conflicts;
    uint32_t stopped; /* enum stop_reason */
};

/* What all nodes write. */
struct write_total {
    int64_t bytes, pieces;
    uint32_t conflicts;
    enum stop_reason stopped;
    bool all_drained; /* no node has anything pending, but under leases */
    bool near_leases; /* it lies within the bounds of what is pending under them */
};

struct write_summary summary_of_rank(const struct pending_map *map, uint32_t node,
                                     const struct footprint *footprint);
/* Adds its ranks' writes to a node's summary, which has no spans yet. */
void summary_add_ranks(struct write_summary *node, const struct write_summary *ranks, int count);
/* `last_call` is the number of the collective write before this one. */
struct write_total summary_total(const struct write_summary *nodes, uint32_t count,
                                 uint64_t last_call);
/* Enters the write in the map as number `call`. `nodes` has an element for each node of the map. */
void summary_enter(struct pending_map *map, const struct write_summary *nodes, bool exchanged,
                   uint64_t call);
