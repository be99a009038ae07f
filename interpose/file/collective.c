/* On one node the ranks meet, and each logs its own bytes. On several, a pending byte must live on
 * one node, so that daemons can drain in any order. The ranks share what each node writes, and from
 * the shared values alone all take the same route: log in place, exchange into file domains, or
 * write directly; each after a collective fence if another node may hold some of those bytes.
 *
 * A rank that fails still takes part to the end, so that no other is left waiting. */
#include "interpose/file/collective.h"

#include "interpose/file/drain_wait.h"
#include "interpose/file/fence.h"
#include "interpose/file/write.h"
#include "interpose/file/zeros.h"

static int write_unstaged(struct handle *handle, struct stream *stream,
                          const struct footprint *footprint, struct error *error)
{
    int result = fence_together(handle, footprint, false, error);
    if (result == 0)
        result = write_stream(handle, stream, handle->reason, error);
    team_barrier(&handle->team);
    return result;
}

static int write_in_place(struct handle *handle, struct stream *stream, struct range bounds,
                          enum reason reason, struct error *error)
{
    if (reason != REASON_NONE && drain_wait_node(handle, bounds, error) < 0)
        return -1;
    return write_stream(handle, stream, reason, error);
}

static int write_on_one_node(struct handle *handle, struct stream *stream,
                             const struct footprint *footprint, struct error *error)
{
    staging_barrier(&handle->staging, &handle->team);
    enum reason reason =
        route_collective(handle_board(handle)->stopped, footprint->bytes, footprint->pieces);
    return write_in_place(handle, stream, footprint->bounds, reason, error);
}

static int log_received(void *handle, const struct parcel *parcel, struct error *error)
{
    return write_to_log(handle, parcel, error);
}

static int write_exchanged(struct handle *handle, struct stream *stream,
                           const struct write_total *total, struct error *error)
{
    struct nodes *nodes = &handle->nodes;
    struct exchange_call call = {.team = &handle->team,
                                 .map = &nodes->map,
                                 .mark = &handle->mark,
                                 .sent_bytes = &handle->tally.sums.exchanged_bytes,
                                 .log = log_received,
                                 .context = handle,
                                 .one_domain = route_is_one_domain(total, nodes->map.domains.size)};
    if (call.one_domain && pending_owner(&nodes->map, total->start) == handle->team.node) {
        call.arrived = staging_arrivals(&handle->staging);
        call.awaited =
            staging_expect(&handle->staging, total->bytes - nodes->sides[SIDE_OWN].bytes);
    }
    return exchange_run(nodes->exchange, call, stream, error);
}

/* Bytes that go to another node must not overtake this node's leased ones either. */
static bool meets_leases(struct handle *handle, const struct footprint *footprint, bool exchange)
{
    bool meets = leasing_meets_others(&handle->leasing, footprint) ||
                 (exchange && leasing_find(&handle->leasing, footprint).own);
    return team_any(&handle->team, meets);
}

static int write_across_nodes(struct handle *handle, struct stream *stream,
                              const struct footprint *footprint, struct error *error)
{
    struct team *team = &handle->team;
    struct nodes *nodes = &handle->nodes;
    struct link *link = &handle->staging.link;
    struct write_total total =
        nodes_share(nodes, team, link->board, footprint, zeros_may_skip(handle, stream, footprint));
    int skipped = total.stopped || total.conflicts & CONFLICT_HOLE
                      ? 0
                      : zeros_skip(handle, footprint, total.bytes, error);
    if (skipped)
        return MIN(skipped, 0);
    struct route route = route_across_nodes(&total, team->size);
    if (total.near_leases && !route.fence_first)
        route.fence_first = meets_leases(handle, footprint, route.exchange);
    if (route.fence_first && fence_all_nodes(handle, error) < 0)
        return -1;

    uint64_t call = ++nodes->calls;
    if (route.reason == REASON_NONE)
        summary_enter(&nodes->map, &nodes->peak, nodes->sides, &total, route.exchange, call);
    int result = route.exchange
                     ? write_exchanged(handle, stream, &total, error)
                     : write_in_place(handle, stream, footprint->bounds, route.reason, error);
    link->slot->logged_call = call;
    link_ring(link);
    /* Logged bytes are in the map, so a fence can wait for them. Direct ones are not. */
    if (result == 0)
        error->code = 0;
    return route.reason != REASON_NONE ? team_agree(team, error) : result;
}

int collective_write(struct handle *handle, struct stream *stream,
                     const struct footprint *footprint, struct error *error)
{
    if (handle->state != HANDLE_STAGED)
        return write_unstaged(handle, stream, footprint, error);
    /* Background drains wait for all ranks' pieces, so that they can merge them. */
    struct link *link = &handle->staging.link;
    bool several_nodes = handle->team.nodes > 1;
    bool fine = footprint->bytes / ROUTE_LARGE_PIECE < footprint->pieces || several_nodes;
    if (fine && handle->team.size > 1)
        atomic_store_explicit(&link->slot->hold, link->board->order + 1, memory_order_relaxed);
    int result = several_nodes ? write_across_nodes(handle, stream, footprint, error)
                               : write_on_one_node(handle, stream, footprint, error);
    atomic_store_explicit(&link->slot->hold, 0, memory_order_release);
    /* ROMIO's two-phase writes end in step, and programs come to rely on that. */
    staging_barrier(&handle->staging, &handle->team);
    return result;
}
