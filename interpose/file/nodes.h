/* What a rank knows of the other nodes of a file that is staged on several. None of it grows with
 * their number. */
#pragma once

#include "interpose/file/exchange.h"
#include "interpose/order/tree.h"

/* On one node the map is empty, and the rest is unused. */
struct nodes {
    struct pending_map map;
    struct peak peak;
    struct tree_place place;
    uint64_t calls;                    /* collective writes so far */
    uint64_t refreshed;                /* see refresh_rule */
    struct write_summary *of_ranks;    /* of this node; on its leader */
    struct write_summary sides[SIDES]; /* of the latest write */
    struct exchange *exchange;
};

/* False if out of memory. Either way, end with nodes_free. */
bool nodes_init(struct nodes *nodes, const struct team *team, struct domains domains);
void nodes_free(struct nodes *nodes);

/* Begins a collective write: tells every rank what each side writes and how far it has drained. */
struct write_total nodes_share(struct nodes *nodes, struct team *team, struct board *board,
                               const struct footprint *footprint, bool may_be_hole);
/* One past the last byte that collective writes have pending on other nodes, or 0 if the size of
 * the target and of this node's logs, asked afterwards, cover it. Waits for nothing. */
int64_t nodes_pending_end(struct nodes *nodes, const struct pfs_file *file);
