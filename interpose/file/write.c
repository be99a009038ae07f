#include "interpose/file/write.h"

#include "common/base/sys.h"
#include "interpose/file/bid.h"
#include "interpose/file/drain_wait.h"
#include "interpose/file/fence.h"

#include <errno.h>

static struct unwritten all_of(const struct parcel *parcel)
{
    return (struct unwritten){parcel->runs, parcel->count, 0, parcel->bytes};
}

static int write_to_file(struct handle *handle, struct unwritten rest, enum reason reason,
                         struct error *error)
{
    return direct_write(&handle->direct, &handle->file, handle_board(handle), rest,
                        &handle->tally.sums.direct[reason], error);
}

int write_to_log(struct handle *handle, const struct parcel *parcel, struct error *error)
{
    struct unwritten rest = all_of(parcel);
    if (INVARIANT(handle->state == HANDLE_STAGED, error) < 0)
        return -1;
    int refusal = staging_append(&handle->staging, &rest, &handle->tally.sums.staged_bytes);
    if (rest.count == 0)
        return 0;
    /* Not what was just logged: a fence for that could fail for no reason. */
    struct range bounds = parcel_bounds(&(struct parcel){rest.runs, rest.count, NULL});
    if (rest.count == 1)
        bounds.start = run_offset_of(rest.runs, rest.into);
    if (drain_wait_node(handle, bounds, error) < 0)
        return -1;
    return write_to_file(handle, rest, refusal == ENOSPC ? REASON_full : REASON_unusable, error);
}

int write_stream(struct handle *handle, struct stream *stream, enum reason reason,
                 struct error *error)
{
    for (struct parcel parcel; stream_next(stream, &parcel);) {
        mark_count(&handle->mark, &parcel);
        if ((reason == REASON_NONE ? write_to_log(handle, &parcel, error)
                                   : write_to_file(handle, all_of(&parcel), reason, error)) < 0) {
            handle->mark.spoiled = true;
            return -1;
        }
    }
    return 0;
}

static int write_leased(struct handle *handle, struct stream *stream, struct error *error)
{
    int64_t before = handle->tally.sums.staged_bytes;
    int result = write_stream(handle, stream, REASON_NONE, error);
    handle->tally.sums.leased_bytes += handle->tally.sums.staged_bytes - before;
    leasing_end(&handle->leasing);
    return result;
}

/* One that has waited for another node's lease goes directly, unless it is large. */
static int write_after_wait(struct handle *handle, struct stream *stream,
                            const struct footprint *footprint, struct lease_plan plan,
                            struct lease_finding found, struct error *error)
{
    if (plan.pays && found.others && footprint->bytes >= ROUTE_LARGE_PIECE) {
        if (drain_wait_leased(handle, footprint, error) < 0)
            return -1;
        if (leasing_begin(&handle->leasing, stream, footprint, plan.ahead))
            return write_leased(handle, stream, error);
        found.others = false;
    }
    if (fence_found(handle, footprint, found, error) < 0)
        return -1;
    return write_stream(handle, stream, REASON_independent, error);
}

/* A small write goes directly, so that metadata which nodes take turns to write is never in the
 * way; unless it would wait for its own node's logs. */
static int write_under_lease(struct handle *handle, struct stream *stream,
                             const struct footprint *footprint, struct error *error)
{
    struct leasing *leasing = &handle->leasing;
    struct lease_plan plan = lease_rule(&leasing->run, footprint, handle->settings.lease_size,
                                        now_ns() < leasing->about_until_ns);
    struct lease_finding found = {0};
    if (drain_wait_mapped(handle, footprint, error) < 0)
        return -1;
    bool stages = plan.pays || leasing_holds(leasing, footprint->bounds);
    if (!stages) {
        found = leasing_find(leasing, footprint);
        stages = found.own && !found.others;
    }
    if (stages && leasing_begin(leasing, stream, footprint, plan.ahead))
        return write_leased(handle, stream, error);
    if (stages)
        found = leasing_find(leasing, footprint);
    enum bid_outcome bid = found.others ? bid_write(handle, stream, footprint) : BID_NOT_MADE;
    found.own |= bid == BID_LOST;
    int result =
        bid == BID_WON ? 0 : write_after_wait(handle, stream, footprint, plan, found, error);
    if (result < 0 && bid == BID_LOST)
        bid_clean_up(handle, footprint->bounds);
    return result;
}

int write_independent(struct handle *handle, struct stream *stream,
                      const struct footprint *footprint, struct error *error)
{
    struct board *board = handle_board(handle);
    bool several_nodes = handle->team.nodes > 1;
    enum reason reason =
        handle->state != HANDLE_STAGED
            ? handle->reason
            : route_independent(board->stopped, handle->settings.independent, several_nodes,
                                footprint->bytes, footprint->pieces);
    if (reason == REASON_independent && handle->leasing.link && !handle->view.fine &&
        handle->settings.independent == INDEPENDENT_AUTO)
        return write_under_lease(handle, stream, footprint, error);
    if (reason != REASON_NONE && fence(handle, footprint, false, error) < 0)
        return -1;
    if (reason == REASON_NONE && several_nodes) {
        if (drain_wait_others(handle, footprint, error) < 0)
            return -1;
        board->unmapped = true;
    }
    return write_stream(handle, stream, reason, error);
}
