#include "daemon/work/meter.h"

#include "common/base/sys.h"

enum { SLICES_A_SECOND = 10, CREDIT_NS = 20 * 1000 * 1000, RATE_SPAN_MS = 2000 };

int64_t meter_take(struct meter *meter, int64_t wanted)
{
    int64_t limit = meter->limit;
    if (!limit)
        return wanted;
    int64_t slice = MAX(limit / SLICES_A_SECOND / 4096, 1) * 4096;
    int64_t bytes = MIN(wanted, slice), now = now_ns();
    int64_t cost = (int64_t)((double)bytes * 1e9 / (double)limit);
    int64_t seen = meter->paid_ns, due;
    do
        due = MAX(seen, now - CREDIT_NS) + cost;
    while (!atomic_compare_exchange_weak(&meter->paid_ns, &seen, due));
    if (due - now >= 1000000)
        sys_sleep_ms((due - now) / 1000000);
    return bytes;
}

void meter_count(struct meter *meter, int64_t bytes)
{
    meter->writes++;
    meter->bytes += bytes;
    meter->moved_ms = now_ms();
}

void rate_restart(struct rate *rate, int64_t bytes)
{
    int64_t now = now_ms();
    *rate = (struct rate){now, bytes, now, bytes};
}

int64_t rate_sample(struct rate *rate, int64_t bytes)
{
    int64_t now = now_ms();
    if (now - rate->new_ms >= RATE_SPAN_MS)
        *rate = (struct rate){rate->new_ms, rate->new_bytes, now, bytes};
    if (now <= rate->old_ms || bytes <= rate->old_bytes)
        return 0;
    return (int64_t)((double)(bytes - rate->old_bytes) * 1000 / (double)(now - rate->old_ms));
}
