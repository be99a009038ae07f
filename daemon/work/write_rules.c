#include "daemon/work/write_rules.h"

#include <limits.h>

/* Below this, an extent's whole pages gain less than two more writes cost. */
enum { LEAST_SPLIT = 64 * 1024 };

static enum drain_mode mode_of(const struct write_rules *rules)
{
    return rules->mode == DRAIN_AUTO ? rules->filesystem->drain : rules->mode;
}

static bool flush_is_proof(const struct write_rules *rules)
{
    /* A rank's flush of a shared descriptor takes its error. */
    return rules->filesystem->proof == PROOF_FLUSH && !rules->borrowed;
}

/* An NFS client widens a buffered write to whole pages, even within a larger folio no further. */
static enum write_way way_for(const struct write_rules *rules, bool whole_pages, bool fragmented)
{
    if (rules->borrowed)
        return rules->borrowed_is_sync ? WRITE_SYNC : WRITE_BUFFERED;
    if (rules->seeks_cause || (rules->filesystem->writes_whole_pages && !whole_pages))
        return WRITE_SYNC;
    if (mode_of(rules) == DRAIN_BUFFERED || fragmented)
        return WRITE_BUFFERED;
    if (mode_of(rules) == DRAIN_SYNC)
        return WRITE_SYNC;
    return whole_pages ? WRITE_DIRECT : WRITE_BUFFERED;
}

static bool pages_matter(const struct write_rules *rules)
{
    return mode_of(rules) == DRAIN_DIRECT ||
           (mode_of(rules) == DRAIN_BUFFERED &&
            (rules->filesystem->writes_whole_pages || rules->filesystem->proof == PROOF_HOLES));
}

struct write_part write_rules_first_part(const struct write_rules *rules, struct range extent,
                                         bool fragmented)
{
    int64_t page = rules->page_size;
    int64_t head = (page - extent.start % page) % page, tail = extent.end % page;
    struct write_part part = {.range = extent};
    if (pages_matter(rules) && extent.end - extent.start - head - tail >= LEAST_SPLIT)
        part.range.end = head ? extent.start + head : extent.end - tail;
    part.whole_pages = !head && part.range.end % page == 0;
    part.way = way_for(rules, part.whole_pages, fragmented);
    bool proved = part.way == WRITE_SYNC || flush_is_proof(rules) ||
                  (part.way == WRITE_DIRECT && rules->filesystem->direct_is_proof);
    part.must_check = !proved && rules->readable;
    if (!proved && !rules->readable && !rules->borrowed)
        part.way = WRITE_SYNC;
    return part;
}

/* The kernel runs one such write at a time anyway. On a local file the others would spin. On a
 * remote one, each of a rank's small writes, resizes and closes would queue behind them all. */
int64_t write_rules_slice(const struct write_rules *rules, enum write_way way)
{
    enum medium medium = rules->filesystem->medium;
    if (way != WRITE_BUFFERED)
        return 0;
    if (rules->filesystem->locks_whole_file && rules->gives_way)
        return 256 * KIB;
    return medium == MEDIUM_DISK || medium == MEDIUM_MEMORY ? INT64_MAX : 0;
}

/* While a failed write is retried, one into the gap before a later one can wait for ever, with the
 * lock that a flush needs. */
bool write_rules_keeps_order(const struct write_rules *rules, bool fragmented)
{
    return rules->filesystem->retries_failed_writes &&
           way_for(rules, true, fragmented) != WRITE_SYNC;
}

/* Where writes take turns, a second worker paints meanwhile. In memory even that gains nothing, and
 * costs a third more processor time. */
int write_rules_most_workers(const struct write_rules *rules)
{
    if (write_rules_slice(rules, way_for(rules, true, false)) != INT64_MAX)
        return INT_MAX;
    return rules->filesystem->medium == MEDIUM_MEMORY ? 1 : 2;
}

/* Where a flush cannot run beside the node's other writes, and the job will wait for the end. */
bool write_rules_tries_sync(const struct write_rules *rules, enum write_way way, int64_t size)
{
    return way == WRITE_BUFFERED && rules->mode == DRAIN_AUTO && !rules->gives_way &&
           !rules->borrowed && rules->filesystem->proof == PROOF_HOLES && size >= 256 * KIB;
}

/* There the server's disk is idle until a flush, and one node's covers what all have sent. So the
 * nodes take turns, and the disk works while the others send. */
int64_t write_rules_flush_turn(const struct write_rules *rules, int64_t batch_ms)
{
    enum { TURN_MS = 70 };
    int64_t turn = batch_ms / TURN_MS;
    bool takes_turns = rules->filesystem->proof == PROOF_HOLES && rules->nodes > 1;
    return takes_turns && turn > 0 && (turn - 1) % rules->nodes == rules->node ? turn : 0;
}

/* Such a change comes with a dozen more requests, as in HDF5's flush, and each would wait for all
 * that the drain has on the link. */
bool write_rules_gives_way(_Atomic int64_t *paid_ns, int64_t touched_ns, int64_t now_ns)
{
    const int64_t ms = 1000000, quiet = 30 * ms, saved = 600 * ms;
    if (now_ns < touched_ns || now_ns - touched_ns >= quiet || *paid_ns > now_ns)
        return false;
    *paid_ns = MAX(*paid_ns, now_ns - saved) + 3 * ms * GIVE_WAY_MS;
    return true;
}
