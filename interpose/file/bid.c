/* The write is logged before the bid, so that the holder drops nothing that has no successor. It
 * must not reach the target before the holder has stopped writing there. So a batch that begins
 * meanwhile spoils the bid, and the daemon is asked to begin none.
 *
 * The wait keeps the handle's lock, since it depends only on daemons and has a bound. */
#include "interpose/file/bid.h"

#include "common/base/sys.h"
#include "common/ledger/leases.h"
#include "interpose/file/drain_wait.h"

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
           handle->staging.link.client.flags & FLAG_BIDS && stream->dense &&
           footprint->bounds.end <= BID_REACH && patience_ms(handle, footprint) > 0;
}

/* A roll call could miss bytes that change hands, so the size must not depend on them. The
 * byte is in the log too, so it is left for a later flush, like any new length. */
static bool cover_in_size(struct handle *handle, const struct stream *stream, int64_t end)
{
    struct board *board = handle_board(handle);
    struct direct *direct = &handle->direct;
    bool was_dirty = direct->dirty;
    if (end <= board->size || end <= sys_fresh_size(handle->file.fd))
        return true;
    if (direct_grow(direct, &handle->file, board, end, stream->dense[stream->left - 1],
                    &(struct error){0}) < 0)
        return false;
    direct->dirty = was_dirty;
    direct->grown = true;
    return true;
}

/* The holder's bytes may have been synced, and its page says that it owes them. They must not give
 * way to bytes that are less safe. */
static bool make_durable(struct handle *handle)
{
    struct error ignored;
    waiting_begin(&handle->waiting, "a write", false);
    int result = link_request(&handle->staging.link, MESSAGE_SYNC_LOG, 0, &ignored);
    waiting_end(&handle->waiting);
    return result == 0;
}

static bool await_lease(struct handle *handle, const struct footprint *footprint, uint32_t batches)
{
    struct leasing *leasing = &handle->leasing;
    const struct board *board = handle_board(handle);
    int64_t end_ms = now_ms() + patience_ms(handle, footprint);
    int probe = leasing_probe(leasing);
    int result = board->batches == batches ? lease_bid(probe, footprint->bounds) : -1;
    while (result == 0 && leasing_take(leasing, footprint->bounds) < 0) {
        result = errno == EAGAIN && now_ms() < end_ms && board->batches == batches ? 0 : -1;
        team_progress(&handle->team);
        nanosleep(&(struct timespec){0, POLL_NS}, NULL);
    }
    /* A bid that stayed would void later writes. It goes with its description. */
    if (lease_withdraw_bid(probe) < 0)
        leasing_close(leasing);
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
    bool won = staging_append(&handle->staging, &rest, &logged) == 0;
    lease_hold_drain(link->slot);
    won = won && link->board->batches == batches &&
          cover_in_size(handle, stream, footprint->bounds.end) && make_durable(handle) &&
          await_lease(handle, footprint, batches);
    bool spoiled = logged == footprint->bytes && link->board->batches != batches;
    leasing_end(&handle->leasing);
    handle->leasing.outbid = !won && !spoiled;
    if (!won || spoiled)
        return BID_LOST;
    handle->tally.sums.staged_bytes += logged;
    handle->tally.sums.leased_bytes += logged;
    handle->tally.sums.won_bytes += logged;
    return BID_WON;
}

/* With no lease, they could land on what other nodes write later. */
void bid_clean_up(struct handle *handle, struct range range)
{
    struct error error;
    if (drain_wait_node(handle, range, &error) < 0 && !handle->direct.flush_failure)
        handle->direct.flush_failure = error.code;
}
