#include "interpose/order/refresh_rule.h"

/* A fence lets a rank read only what it knows to be drained. So one drop is enough until it learns
 * of another write or drain, and repeated reads keep their cache. */
struct range refresh_rule(const struct filesystem *filesystem, const struct pending_map *map,
                          uint64_t calls, uint64_t *refreshed, struct range read)
{
    const struct range nothing = {0, 0};
    if (!(filesystem->stale & STALE_PAGES))
        return nothing;
    /* Such a client caches the rest of a page that it has written part of. Natively MPI refreshes
     * it at every access, by taking a lock. */
    if (!map || filesystem->writes_whole_pages)
        return read;
    /* Another rank may know of drains that this one does not. */
    bool for_others = read.end == INT64_MAX && pending_end(map) > 0;
    uint64_t news = calls + map->advances;
    if (news == *refreshed && !for_others)
        return nothing;
    *refreshed = news;
    return WHOLE_FILE;
}
