#include "interpose/order/lease_rule.h"

enum {
    /* A round trip costs less than logging this much, so such a write leases only itself. */
    WORTH_A_ROUND_TRIP = 1024 * 1024,
    FURTHEST_AHEAD = 4 * 1024 * 1024,
    /* Tiny writes cost by their number. A run of them must first have cost as much as the drain
     * that its lease may force on a neighbour. */
    CALL_WORTH = 1024,
    TESTED_CALL_WORTH = 8 * 1024,
    DRAIN_WORTH = 512 * 1024,
    MOST_IN_ALL = 8192,
    FEWEST_A_NODE = 128,
    LEASES_A_BID = 16,
    /* A bid that is lost has taken about as long as the drain of its bytes over a slow link. */
    BYTES_A_BID_MS = 32 * 1024,
    MOST_MS_FOR_BYTES = 1000,
    BIDS_A_TIMEOUT = 1000,
};

/* A lease that runs into another node's share makes that node wait for a drain. So it ends where
 * shares tend to: where the last run did, or at a power of two from the start of this one. */
static int64_t ahead_of(const struct write_run *run)
{
    int64_t length = run->range.end - run->range.start, reach = 1;
    while (reach < MIN(length, FURTHEST_AHEAD))
        reach *= 2;
    int64_t ahead = (reach - length % reach) % reach;
    return run->last_length >= length ? MIN(run->last_length - length, FURTHEST_AHEAD) : ahead;
}

static bool is_long(const struct write_run *run, int64_t lease_size)
{
    return run->range.end - run->range.start >= lease_size ||
           run->calls_worth >= MAX(lease_size, DRAIN_WORTH);
}

struct lease_plan lease_rule(struct write_run *run, const struct footprint *footprint,
                             int64_t lease_size, bool tests)
{
    struct range bounds = footprint->bounds;
    if (footprint->bytes == 0)
        return (struct lease_plan){0};
    int64_t length = run->range.end - run->range.start;
    bool dense = footprint->bytes == bounds.end - bounds.start;
    /* What follows a large write in a few bytes is metadata, such as HDF5's, and no run. */
    bool is_trailer = run->last_write >= WORTH_A_ROUND_TRIP && footprint->bytes < lease_size;
    bool continues = dense && length > 0 && bounds.start == run->range.end && !is_trailer;
    run->last_write = footprint->bytes;
    if (continues) {
        run->range.end = bounds.end;
    } else {
        run->last_length = is_long(run, lease_size) ? length : run->last_length;
        run->range = dense ? bounds : (struct range){0, 0};
        run->calls_worth = 0;
    }
    run->calls_worth += tests ? TESTED_CALL_WORTH : CALL_WORTH;
    bool pays = footprint->bytes / MAX(footprint->pieces, 1) >= lease_size ||
                (continues && is_long(run, lease_size));
    bool runs_ahead = pays && continues && footprint->bytes < WORTH_A_ROUND_TRIP;
    return (struct lease_plan){pays, runs_ahead ? ahead_of(run) : 0};
}

int64_t lease_rule_bid_ms(const struct footprint *footprint, int64_t lease_size, int64_t timeout_ms)
{
    int64_t bytes = footprint->bytes;
    if (footprint->pieces != 1 || bytes != footprint->bounds.end - footprint->bounds.start ||
        bytes / LEASES_A_BID < lease_size)
        return 0;
    return 1 + timeout_ms / BIDS_A_TIMEOUT + MIN(bytes / BYTES_A_BID_MS, MOST_MS_FOR_BYTES);
}

uint32_t lease_rule_most(uint32_t nodes)
{
    return MAX(MOST_IN_ALL / nodes, (uint32_t)FEWEST_A_NODE);
}
