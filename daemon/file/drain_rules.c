#include "daemon/file/drain_rules.h"

#include "daemon/file/tickets.h"
#include "daemon/work/window.h"

#include <string.h>

enum {
    /* A background drain waits for a window's worth, or a lull, so that its writes are large. */
    LOOK_MS = 20,
    LONGEST_LINGER_MS = 2000,
    /* Ranks that write small records meet every few microseconds, so a drain that takes the core of
     * one stalls them all. And an early close would queue behind a drain's writes. So such bursts
     * get a head start. */
    SMALL_RECORD = 128 * 1024,
    BURST_LOOK_MS = 5,
    LONGEST_BURST_MS = 250,
    CLOSING_MS = 10,    /* for the rest of an early close, before a drain fills the link */
    DEFERRING_MS = 150, /* and for the renames and deletions that may follow it */
    /* The round trip for a lease would queue there too, once for each write, and a bid would wait
     * for the batch. Such a burst may have syncs in it. */
    LEASED_LOOK_MS = 150,
    LONGEST_LEASED_BURST_MS = 10000,

    /* Less than this takes round trips and not bandwidth, so queueing behind it gains nothing. */
    LEAST_TO_GO_FIRST = 1024 * 1024,
};

void drain_pace_wake(struct drain_pace *pace, int64_t now)
{
    pace->pending_ms = pace->woke_ms = now;
}

void drain_pace_after_batch(struct drain_pace *pace, int64_t bytes, int64_t now)
{
    pace->pending_ms = now;
    /* With nothing to take, ranks are holding the rest back. */
    pace->look_ms = now + (bytes ? 0 : LOOK_MS);
    pace->seen_activity = -1;
}

void drain_pace_after_early_close(struct drain_pace *pace, bool defers, int64_t now)
{
    pace->look_ms = now + (defers ? DEFERRING_MS : CLOSING_MS);
}

static bool is_bursting(const struct drain_pace *pace, const struct drain_facts *facts)
{
    return facts->now_ms - pace->woke_ms < LONGEST_BURST_MS &&
           (facts->closes_early || facts->leased ||
            (uint64_t)facts->pending_bytes / SMALL_RECORD < facts->records);
}

static int64_t background_due(struct drain_pace *pace, const struct drain_facts *facts)
{
    int64_t now = facts->now_ms;
    if (facts->paused || (facts->open && facts->only_on_close))
        return NEVER;
    if (!facts->open || now < pace->look_ms)
        return pace->look_ms;
    if (facts->leased && facts->closes_early &&
        (facts->activity != pace->seen_activity || facts->syncing) &&
        now - pace->woke_ms < LONGEST_LEASED_BURST_MS) {
        pace->seen_activity = facts->activity;
        return pace->look_ms = now + LEASED_LOOK_MS;
    }
    bool enough = facts->pending_bytes >= WINDOW_SIZE;
    if ((enough && !is_bursting(pace, facts)) || facts->activity == pace->seen_activity ||
        now - pace->pending_ms > LONGEST_LINGER_MS)
        return now;
    pace->seen_activity = facts->activity;
    pace->look_ms = now + (enough ? BURST_LOOK_MS : LOOK_MS);
    return pace->look_ms;
}

int64_t drain_due(struct drain_pace *pace, const struct drain_facts *facts)
{
    int64_t due = facts->urgent ? 0 : background_due(pace, facts);
    /* Whoever asks anew after a lasting failure gets one attempt at once. */
    if (facts->health == HEALTH_RETRYING || (health_is_stuck(facts->health) && !facts->urgent))
        return MAX(due, facts->retry_ms);
    return due;
}

enum pass_state drain_start(const struct start_facts *facts)
{
    if (facts->behind && !facts->urgent)
        return PASS_QUEUED;
    if (!facts->must_announce)
        return PASS_WRITING;
    /* An announcement explains every earlier change of the target too, even another program's. So
     * a dead job's batch first runs only as far as the check of custody. */
    if (!facts->checked && !facts->forced && !facts->ranks_live)
        return PASS_CHECKING;
    return facts->ledger_failing ? PASS_WRITING : PASS_ANNOUNCING;
}

/* The order matters: what is logged, then the counter, and only then, in the batch, the tails. A
 * record that precedes one within the limit was then published before its log is read. */
struct pass drain_plan_pass(const struct board *board, uint64_t ticket, uint64_t call, bool open,
                            bool urgent)
{
    struct pass pass = {.limit = open ? board->order : UINT64_MAX, .ticket = ticket, .call = call};
    for (uint32_t i = 0; !urgent && i < board_slots(board); i++) {
        uint64_t hold = board->slot[i].state == SLOT_OPEN ? board->slot[i].hold : 0;
        if (hold && hold <= pass.limit)
            pass = (struct pass){.limit = hold - 1};
    }
    return pass;
}

/* Checkpoints that shared the bandwidth would all be finished last, and until then the job would
 * have none. Files that were open at the same time are one checkpoint, and do share. */
bool drain_goes_first(const struct queue_facts *earlier, const struct identity *later)
{
    return earlier->state == FILE_DRAINING && earlier->health == HEALTH_GOOD &&
           earlier->staged_bytes >= LEAST_TO_GO_FIRST && earlier->closed_ns <= later->created_ns &&
           earlier->identity->device == later->device &&
           strcmp(earlier->identity->job, later->job) == 0;
}
