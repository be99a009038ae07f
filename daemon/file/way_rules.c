/* Ranks that write meet every few microseconds, so a drain that takes the core of one stalls them
 * all. But a drain that waits leaves the link idle, so a trickle gets no way, and a long burst only
 * a share of the time. */
#include "daemon/file/way_rules.h"

#include "daemon/file/tickets.h"

enum {
    FIRST_LOOK_MS = 2,
    LOOK_MS = 5,
    LONGEST_LOOK_MS = 500,
    WAY_MS = 2 * LOOK_MS,
    /* A burst has either this, or a call, in each millisecond. */
    LEAST_BYTES_A_MS = 16 * 1024,
    LONGEST_WAY_MS = 500,
    CALLS_APART_MS = 5,
    SHARE = 4, /* beyond that, drains give way for one part in so many */
};

bool burst_look(struct burst_watch *watch, int64_t bytes, uint64_t calls, int64_t now)
{
    if (!watch->look_ms)
        *watch = (struct burst_watch){now, bytes, calls, now, now + FIRST_LOOK_MS};
    if (now < watch->look_ms)
        return false;
    int64_t span_ms = now - watch->seen_ms;
    bool bursts = (bytes - watch->bytes) / LEAST_BYTES_A_MS >= span_ms ||
                  calls - watch->calls >= (uint64_t)span_ms;
    int64_t busy_ms = bursts ? now : watch->busy_ms;
    int64_t look_ms = now + MIN(LOOK_MS + (now - busy_ms) / 2, LONGEST_LOOK_MS);
    *watch = (struct burst_watch){now, bytes, calls, busy_ms, look_ms};
    return bursts;
}

int64_t way_give(struct way *way, int64_t now)
{
    int64_t repaid_ms = MAX(way->repaid_ms, now) + SHARE * (now + WAY_MS - MAX(way->until_ms, now));
    if (repaid_ms - now <= (int64_t)(SHARE - 1) * LONGEST_WAY_MS)
        *way = (struct way){now + WAY_MS, repaid_ms};
    return way->until_ms;
}

int64_t calls_look(struct call_watch *watch, uint64_t call, int64_t now)
{
    if (call != watch->call)
        watch->until_ms = now + CALLS_APART_MS;
    watch->call = call;
    watch->calling = now < watch->until_ms;
    return watch->calling ? watch->until_ms : NEVER;
}
