/* The daemon's traffic to targets: counted, and held within `bandwidth`. Safe in any thread. */
#pragma once

#include "common/base/base.h"

#include <stdatomic.h>

struct meter {
    _Atomic int64_t limit;   /* bytes a second; 0: none */
    _Atomic int64_t paid_ns; /* the time up to which the bandwidth is spoken for */
    _Atomic int64_t writes, bytes;
    _Atomic int64_t moved_ms; /* when a write last ended */
    _Atomic int64_t way_ms;   /* until when drains that may give way to ranks do so */
};

/* Waits until some of `wanted` bytes may be written, and returns how many. */
int64_t meter_take(struct meter *meter, int64_t wanted);
void meter_count(struct meter *meter, int64_t bytes);

/* Bytes a second over the last few seconds, from a count that is sampled now and then. */
struct rate {
    int64_t old_ms, old_bytes, new_ms, new_bytes;
};

void rate_restart(struct rate *rate, int64_t bytes);
int64_t rate_sample(struct rate *rate, int64_t bytes);
