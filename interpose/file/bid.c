/* The write is logged before the bid, so that the holder drops nothing that has no successor. It
 * must not reach the target before the holder has stopped writing there. So no batch begins while
 * the rank bids, and one that began while it logged spoils the bid.
 *
 * The wait keeps the handle's lock, since it depends only on daemons and has a bound. */
#include "interpose/file/bid.h"

#include "common/base/sys.h"
#include "common/ledger/leases.h"

#include <errno.h>
#include <time.h>

enum { POLL_NS = 500 * 1000 };

static int64_t patience_ms(const struct handle *handle, const struct footprint *footprint)
{
    return lease_rule_bid_ms(footprint, handle->settings.lease_size, handle->settings.timeout_ms);
}

/* By default the close waits for all drains anyway. */
static bool may_bid(const struct handle *handle, const struct stream *stream,
                    const struct footprint *footprint)
{
    return handle->settings.close != CLOSE_WAIT && !handle->leasing.outbid && !handle->mark.set &&
           stream->dense && footprint->bounds.end <= BID_REACH &&
           patience_ms(handle, footprint) > 0;
}

/* The holder's bytes may have been synced, and must not give way to less durable ones. */
static bool make_durable(struct handle *handle)
{
    struct error ignored;
    if (handle->settings.sync != SYNC_LOCAL)
        return true;
    waiting_begin(&handle->waiting, "a write", false);
    int result = link_request(&handle->staging.link, MESSAGE_SYNC_LOG, 0, &ignored);
    waiting_end(&handle->waiting);
    return result == 0;
}

static bool await_lease(struct handle *handle, const struct footprint *footprint)
{
    struct leasing *leasing = &handle->leasing;
    int64_t end_ms = now_ms() + patience_ms(handle, footprint);
    int probe = leasing_probe(leasing), result = lease_bid(probe, footprint->bounds);
    while (result == 0 && leasing_take(leasing, footprint->bounds) < 0) {
        result = errno == EAGAIN && now_ms() < end_ms ? 0 : -1;
        team_progress(&handle->team);
        nanosleep(&(struct timespec){0, POLL_NS}, NULL);
    }
    /* A bid that stayed would void later writes. It goes with its description. */
    if (lease_withdraw_bid(probe) < 0)
        leasing_close(leasing);
    leasing->outbid = result < 0;
    return result == 0;
}

enum bid_outcome bid_write(struct handle *handle, const struct stream *stream,
                           const struct footprint *footprint)
{
    struct link *link = &handle->staging.link;
    if (!may_bid(handle, stream, footprint) || !leasing_begin_bid(&handle->leasing, footprint))
        return BID_NOT_MADE;
    struct run run = run_of_range(footprint->bounds.start, footprint->bounds.end);
    struct unwritten rest = {&run, 1, 0, stream->dense};
    uint32_t batches = link->board->batches;
    int64_t logged = 0;
    bool won = staging_append(&handle->staging, &rest, &logged) == 0 &&
               lease_hold_drain(link->board, link->slot, batches) && make_durable(handle) &&
               await_lease(handle, footprint);
    leasing_end(&handle->leasing);
    if (!won)
        return BID_LOST;
    handle->tally.sums.staged_bytes += logged;
    handle->tally.sums.leased_bytes += logged;
    handle->tally.sums.won_bytes += logged;
    return BID_WON;
}
