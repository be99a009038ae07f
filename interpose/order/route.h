/* The route of a write: into the log, or straight to the file, and then why. Pure code. */
#pragma once

#include "common/config/settings.h"
#include "common/format/reasons.h"
#include "interpose/order/summary.h"

/* Pieces this long are logged where they are. Shorter ones go to the owners of their domains. */
enum { ROUTE_LARGE_PIECE = 1024 * 1024 };

/* These are for a staged handle. `stop` is its board's. */

enum reason route_independent(enum stop_reason stop, enum independent_mode mode, bool several_nodes,
                              int64_t bytes, int64_t pieces);
/* One rank's part of a collective write on one node. */
enum reason route_collective(enum stop_reason stop, int64_t bytes, int64_t pieces);

struct route {
    enum reason reason;
    bool exchange;    /* into file domains; else each rank keeps its own bytes */
    bool fence_first; /* every node must drain, since one may hold some of those bytes */
};

/* A collective write on several nodes. All ranks have the same total, so they take one route. */
struct route route_across_nodes(const struct write_total *total, int ranks);
/* Whether it has bytes, and all of them lie in one file domain. */
bool route_is_one_domain(const struct write_total *total, int64_t domain_size);
