/* Through which descriptor a drain writes each part of an extent, and what proves it. Pure code. */
#pragma once

#include "common/base/filesystem.h"
#include "common/format/entry.h"

enum write_way { WRITE_BUFFERED, WRITE_DIRECT, WRITE_SYNC, WRITE_WAYS };

struct write_rules {
    const struct filesystem *filesystem;
    enum drain_mode mode;
    bool seeks_cause;     /* a proof has failed: write synchronously, whatever that costs */
    uint32_t node, nodes; /* that drain to the file */
    int64_t page_size;
    bool readable;
    /* The file cannot be opened again, so there is one descriptor, which a rank may share. */
    bool borrowed;
    bool borrowed_is_sync;
    bool gives_way; /* to the ranks' own changes: the file closes early */
};

struct write_part {
    struct range range;
    bool whole_pages;
    enum write_way way;
    bool must_check; /* neither its result nor the flush proves it */
};

/* The first part of an extent. `fragmented`: its window has too many for a round trip each. */
struct write_part write_rules_first_part(const struct write_rules *rules, struct range extent,
                                         bool fragmented);

/* 0 if such writes may run side by side. Else they take turns, in calls of at most so many bytes.
 */
int64_t write_rules_slice(const struct write_rules *rules, enum write_way way);
/* Whether a window must be written before any that follows it in the file. */
bool write_rules_keeps_order(const struct write_rules *rules, bool fragmented);
/* How many workers one batch can keep busy. */
int write_rules_most_workers(const struct write_rules *rules);

/* Whether such a write takes part in way_trial.h. */
bool write_rules_tries_sync(const struct write_rules *rules, enum write_way way, int64_t size);
/* The number of this node's turn to flush, so long into a batch; or 0 if it is not its turn. */
int64_t write_rules_flush_turn(const struct write_rules *rules, int64_t batch_ms);

enum { GIVE_WAY_MS = 2 };

/* Whether a drain should pause for GIVE_WAY_MS, because a rank changed the file itself at
 * `touched_ns`. `*paid_ns` starts at 0, and limits all pauses to a third of the time. */
bool write_rules_gives_way(_Atomic int64_t *paid_ns, int64_t touched_ns, int64_t now_ns);
