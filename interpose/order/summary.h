/* What ranks and nodes tell each other at the start of a collective write on several nodes. A
 * summary has one size, for a rank or for any number of nodes. Pure code.
 *
 * Each rank checks its own pieces against the pending map, and shares only the answers. So that
 * check does not suffer from how the spans of this write are coarsened. */
#pragma once

#include "interpose/order/pending.h"
#include "interpose/types/stream.h"

enum { SUMMARY_SPANS = 4 };

/* When the write may meet bytes that are pending on another node. */
enum conflict {
    CONFLICT_IN_PLACE = 1 << 0,  /* if it is logged on its rank's node, or written directly */
    CONFLICT_EXCHANGED = 1 << 1, /* if it goes to the owners of its domains */
    CONFLICT_UNMAPPED = 1 << 2,  /* the node may hold independent writes that no map lists */
    CONFLICT_HOLE = 1 << 3,      /* not with a node: a hole would not do in its place */
};

/* What a rank, a node or a row of nodes writes. Its ranges end at 0 if they are empty. */
struct write_summary {
    struct run spans[SUMMARY_SPANS]; /* a length of 0 where unused */
    int64_t bytes, pieces;
    struct range bounds;
    struct range leased;   /* bounds what is pending under leases */
    uint64_t drained_call; /* on all of them */
    uint32_t last_node;    /* the first that writes the last byte of `bounds` */
    uint32_t conflicts;
    uint32_t stopped;   /* enum stop_reason */
    uint32_t owes_peak; /* the peak's node is among them, and has not drained it */
};

/* Of no nodes. */
#define SUMMARY_OF_NONE ((struct write_summary){.drained_call = UINT64_MAX})

/* What all nodes write. Unlike the spans, it does not depend on how they were grouped. */
struct write_total {
    int64_t bytes, pieces;
    int64_t start, end;
    uint32_t last_node;
    uint32_t conflicts;
    enum stop_reason stopped;
    bool owes_peak;
    bool all_drained; /* no node has anything pending, but under leases */
    bool near_leases; /* it lies within the bounds of what is pending under them */
};

/* The highest byte that collective writes have staged since the last peak was seen to be drained;
 * the same on all ranks. While its node owes it, `end` is the size that those writes give the file.
 * Afterwards the target's own size covers them all, or else a resize has waited for those that it
 * cut. So one node's page tells the size. */
struct peak {
    int64_t end; /* 0 if there is none */
    struct node_calls holder;
};

struct write_summary summary_of_rank(const struct pending_map *map,
                                     const struct footprint *footprint);
/* Of the map's own node, before its ranks are added. Its board shows `drained_call`. */
struct write_summary summary_of_node(const struct pending_map *map, const struct peak *peak,
                                     uint64_t drained_call);
/* Adds its ranks' writes to a node's summary, which has no spans yet. */
void summary_add_ranks(struct write_summary *node, const struct write_summary *ranks, int count);
/* Of two rows of nodes that follow each other. */
struct write_summary summary_join(const struct write_summary *lower,
                                  const struct write_summary *upper);
/* Of rows that make up all nodes. `last_call` is the number of the write before this one. */
struct write_total summary_total(const struct write_summary *rows, uint32_t count,
                                 uint64_t last_call);
/* Takes in how far each side has drained. */
void summary_mark(struct pending_map *map, struct peak *peak,
                  const struct write_summary sides[SIDES], const struct write_total *total);
/* Enters the write as number `call`. */
void summary_enter(struct pending_map *map, struct peak *peak,
                   const struct write_summary sides[SIDES], const struct write_total *total,
                   bool exchanged, uint64_t call);
