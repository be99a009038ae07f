/* The first part of an open: whether the file could be staged, before anything is changed. */
#pragma once

#include "interpose/file/handle.h"

/* All ranks agree on this, but for `node_id`. */
struct prospect {
    uint64_t node_id;
    bool wanted;           /* the mode and the settings ask for staging */
    bool can_write;        /* every rank has a descriptor of its own for writing */
    bool outreached;       /* some rank has a sibling handle that reaches further */
    struct error obstacle; /* what keeps the file from being staged */
};

/* Finds the file, reaches a daemon, and sets `multi_node`. Fails only if this process closed the
 * file early, and that close has failed. Collective. */
int prospect_examine(struct handle *handle, const char *name, MPI_Info info,
                     struct prospect *prospect, struct error *failure);
