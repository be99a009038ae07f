#include "interpose/order/route.h"

/* A write this large, or in this many pieces, gains from the log even if a fence follows. */
enum { ALWAYS_STAGED_BYTES = 16 * 1024 * 1024, ALWAYS_STAGED_PIECES = 16 };

enum reason route_collective(enum stop_reason stop, int64_t bytes, int64_t pieces)
{
    if (stop == STOP_NONE)
        return REASON_NONE;
    if (stop != STOP_FENCES)
        return stop == STOP_SHARED ? REASON_shared : REASON_disabled;
    return bytes < ALWAYS_STAGED_BYTES && pieces <= ALWAYS_STAGED_PIECES ? REASON_fences
                                                                         : REASON_NONE;
}

/* With no lease, other nodes cannot learn of an independent write in a log, so the user must ask.
 */
enum reason route_independent(enum stop_reason stop, enum independent_mode mode, bool several_nodes,
                              int64_t bytes, int64_t pieces)
{
    enum reason reason = route_collective(stop, bytes, pieces);
    if (reason != REASON_NONE)
        return reason;
    bool staged = several_nodes ? mode == INDEPENDENT_STAGE && bytes >= ROUTE_LARGE_PIECE
                                : mode != INDEPENDENT_DIRECT;
    return staged ? REASON_NONE : REASON_independent;
}

struct route route_across_nodes(const struct write_total *total, int ranks)
{
    struct route route = {
        .reason = route_collective(total->stopped, total->bytes / ranks, total->pieces / ranks)};
    route.exchange =
        route.reason == REASON_NONE && total->bytes / ROUTE_LARGE_PIECE < total->pieces;
    /* A rank's own independent write must not be overtaken by its bytes going to another node. */
    uint32_t conflicts =
        route.exchange ? CONFLICT_EXCHANGED | CONFLICT_UNMAPPED : CONFLICT_IN_PLACE;
    route.fence_first = (total->conflicts & conflicts) && !total->all_drained;
    return route;
}

bool route_is_one_domain(const struct write_total *total, int64_t domain_size)
{
    return total->bytes > 0 && total->start / domain_size == (total->end - 1) / domain_size;
}
