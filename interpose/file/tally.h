/* What became of one process's writes through one handle. */
#pragma once

#include "interpose/order/route.h"

/* All int64_t, so that each half can be reduced as an array. */
struct tally {
    struct {
        int64_t staged_bytes, exchanged_bytes, fences;
        int64_t leased_bytes, won_bytes, read_from_logs, skipped_zeros;
        int64_t direct[REASON_COUNT];
    } sums;
    struct {
        int64_t open_ns; /* only what Spillway adds to it */
        int64_t write_ns, fence_ns, sync_ns, close_ns;
    } times;
};

static inline int64_t tally_direct_bytes(const struct tally *tally)
{
    int64_t bytes = 0;
    for (int i = 0; i < REASON_COUNT; i++)
        bytes += tally->sums.direct[i];
    return bytes;
}

static inline int64_t tally_blocked_ns(const struct tally *tally)
{
    return tally->times.open_ns + tally->times.write_ns + tally->times.fence_ns +
           tally->times.sync_ns + tally->times.close_ns;
}
