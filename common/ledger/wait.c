/* Each step opens the ledger by name, so that it notices a removal or a replacement.
 *
 * A node is alive as long as its page keeps changing, and a ring makes a live node write it. It
 * has drained what it had when the wait began once it answers one of this wait's own rings, or,
 * since another waiter's ring may replace ours, once it has finished two more rounds: the second
 * began after the first was reported.
 *
 * A node is dead if its lock stays absent while its page does not change. One that then owes
 * nothing counts as done, and the file as aborted.
 *
 * Later looks read only the pages that are still waited for. But a node that had settled may have
 * closed the file since, so a verdict comes from a look at them all, unless it says only that calls
 * are drained. */
#include "common/ledger/wait.h"

#include "common/base/sys.h"
#include "common/base/text.h"
#include "common/ledger/locks.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

enum {
    DOUBT_PATIENCE_MS = 3000,
    MOST_NAMED = 4,
    /* Another request costs about as much as reading so many pages that nobody wants. */
    WIDEST_GAP = 8,
    /* An idle node reads the bell once a second. */
    UNSURE_TIMEOUT_MS = 1500,
};

struct node_watch {
    uint64_t beat, first_rounds;
    int64_t changed_ms;
    int64_t absent_ms; /* since when it has had no lock, or 0 */
    bool seen, settled, awaited;
};

struct tally {
    struct ledger_wait *wait;
    const struct ledger *ledger;
    enum life all; /* from before the pages were read: a node writes its last page, then unlocks */
    uint32_t waited_for, owing, faults, unattended, may_cede;
    int64_t most_pending;
    struct error *error;
};

static void blame(struct tally *tally, uint32_t node, const struct ledger_page *page, int code,
                  const char *fault)
{
    struct error *error = tally->error;
    if (tally->faults++ == 0)
        error_set(error, code, "%s", "");
    size_t used = strlen(error->text);
    if (tally->faults <= MOST_NAMED)
        text_format(error->text + used, sizeof error->text - used, "%s%s (node %u) %s%s%s",
                    used ? "; " : "", *page->host ? page->host : "a host that never reported", node,
                    fault, *page->text ? ": " : "", page->text);
    else if (tally->faults == MOST_NAMED + 1)
        text_format(error->text + used, sizeof error->text - used, "; and more nodes");
}

static struct node_watch *watch_of(const struct ledger_wait *wait, uint32_t node)
{
    return &wait->nodes[node - wait->first];
}

static uint64_t call_of(const struct ledger_wait *wait, uint32_t node)
{
    for (int i = 0; i < wait->call_rows; i++)
        if (node >= wait->calls[i].first && node < wait->calls[i].end)
            return wait->calls[i].call;
    return 0;
}

static bool has_reached(const struct ledger_wait *wait, uint32_t node,
                        const struct ledger_page *page)
{
    if (wait->goal == GOAL_CALLS)
        return page->drained_call >= call_of(wait, node);
    return wait->goal == GOAL_SETTLED && page->state == NODE_OPEN && watch_of(wait, node)->settled;
}

static enum life life_of(struct tally *tally, uint32_t node, const struct ledger_page *page)
{
    struct ledger_wait *wait = tally->wait;
    struct node_watch *watch = watch_of(wait, node);
    enum life life = lock_probe(tally->ledger->fd, &wait->header, tally->all, node, page);
    if (life != LIFE_ABSENT)
        watch->absent_ms = 0;
    else if (watch->absent_ms < watch->changed_ms || !watch->absent_ms)
        watch->absent_ms = now_ms();
    return life;
}

static bool is_dead(const struct ledger_wait *wait, uint32_t node, int64_t now)
{
    int64_t absent_ms = watch_of(wait, node)->absent_ms;
    return wait->is_copy || (absent_ms && now - absent_ms >= LOCK_ABSENCE_MS);
}

/* A snapshot keeps inode numbers, so only its stillness tells it from a read-only mount. */
static int64_t patience_ms(const struct tally *tally, enum life life)
{
    const struct ledger_wait *wait = tally->wait;
    bool may_be_snapshot = tally->ledger->frozen && !wait->has_moved && life != LIFE_LOCKED;
    return may_be_snapshot ? MIN(wait->timeout_ms, UNSURE_TIMEOUT_MS) : wait->timeout_ms;
}

static bool judge(void *context, uint32_t node, const struct ledger_page *page)
{
    struct tally *tally = context;
    struct ledger_wait *wait = tally->wait;
    struct node_watch *watch = watch_of(wait, node);
    int64_t now = now_ms();
    watch->awaited = false;
    if (page->state != NODE_BLANK) {
        if (!watch->seen)
            watch->first_rounds = page->rounds;
        wait->has_moved |= watch->seen && watch->beat != page->beat;
        if (!watch->seen || watch->beat != page->beat)
            watch->changed_ms = now;
        watch->seen = true;
        watch->beat = page->beat;
        watch->settled |=
            page->answered - wait->token < wait->rings || page->rounds >= watch->first_rounds + 2;
    }
    wait->aborted |= (page->annex.flags & NODE_ABORTED) != 0;
    if (page->state == NODE_DONE)
        return false;
    wait->unfinished += page->state != NODE_LOST;
    tally->owing++;
    if (page->state != NODE_LOST && has_reached(wait, node, page))
        return false;
    enum life life = life_of(tally, node, page);
    bool dead = node_is_at_work(page) && is_dead(wait, node, now);
    if (dead && node_owes_nothing(page)) {
        tally->owing--;
        wait->aborted = true;
        return false;
    }
    tally->unattended += life != LIFE_LOCKED && page->state != NODE_LOST;
    uint32_t faults = tally->faults;
    int code = page->code ? page->code : EIO;
    if (page->state == NODE_FAILED) {
        blame(tally, node, page, code, "failed");
    } else if (page->state == NODE_HELD) {
        blame(tally, node, page, code, "holds its logs");
    } else if (page->state == NODE_LOST) {
        blame(tally, node, page, code, "lost data");
    } else if (dead) {
        blame(tally, node, page, EIO,
              wait->is_copy ? "had not drained it when this copy was made"
                            : "is dead, and owes it data");
    } else if (now - MAX(watch->changed_ms, wait->started_ms) > patience_ms(tally, life)) {
        char fault[64];
        text_format(fault, sizeof fault, "has been silent for %s",
                    text_duration((double)patience_ms(tally, life) / 1000).text);
        blame(tally, node, page, ETIMEDOUT, fault);
    }
    wait->unsure +=
        tally->faults > faults && !dead && life != LIFE_ABSENT && page->state != NODE_LOST;
    watch->awaited = true;
    tally->may_cede += page->state == NODE_OPEN || page->state == NODE_BLANK;
    wait->pending_bytes += page->pending_bytes;
    if (tally->waited_for++ == 0 || page->pending_bytes > tally->most_pending) {
        tally->most_pending = page->pending_bytes;
        text_copy(wait->slowest, sizeof wait->slowest, page->host);
    }
    return false;
}

/* Looks and rings come quickly at first, and then ever more rarely. */
static void ring_if_due(struct ledger_wait *wait, struct ledger *ledger)
{
    int64_t now = now_ms(), elapsed = now - wait->started_ms;
    int64_t longest = MAX(1, MIN(wait->timeout_ms / 8, 1000));
    wait->pause_ms = MIN(1 + elapsed / 16 + (wait->end - wait->first) / 16, longest / 4 + 1);
    if (wait->rings && now - wait->rang_ms < MIN(20 + elapsed / 2, longest))
        return;
    /* One who cannot ring can still watch a node that drains. */
    struct error ignored;
    wait->rang = ledger_ring(ledger, wait->token + wait->rings++, &ignored) == 0;
    wait->rang_ms = now;
}

static bool begin_watching(struct ledger_wait *wait, const struct ledger *ledger)
{
    uint32_t nodes = ledger->header.nodes;
    bool all = wait->goal != GOAL_CALLS;
    wait->first = all ? 0 : nodes;
    wait->end = all ? nodes : 0;
    for (int i = 0; i < wait->call_rows; i++) {
        const struct node_calls *row = &wait->calls[i];
        if (row->first < row->end) {
            wait->first = MIN(wait->first, row->first);
            wait->end = MIN(row->end, nodes);
        }
    }
    wait->first = MIN(wait->first, wait->end);
    wait->nodes = calloc(wait->end - wait->first + 1, sizeof *wait->nodes);
    /* So that no node cedes its bytes to one that has already settled. */
    bool locks = wait->nodes && wait->goal == GOAL_SETTLED && nodes > 1;
    wait->bell_lock = locks ? lock_bell(ledger->fd) : -1;
    return wait->nodes;
}

static bool is_wanted(const struct ledger_wait *wait, uint32_t node)
{
    return wait->skips ? watch_of(wait, node)->awaited
                       : wait->goal != GOAL_CALLS || call_of(wait, node) > 0;
}

static int judge_wanted(struct ledger *ledger, struct tally *tally)
{
    const struct ledger_wait *wait = tally->wait;
    for (uint32_t first = wait->first, end; first < wait->end; first = end) {
        end = first + 1;
        if (!is_wanted(wait, first))
            continue;
        for (uint32_t next = end; next < MIN(wait->end, end + WIDEST_GAP); next++)
            if (is_wanted(wait, next))
                end = next + 1;
        if (ledger_find_page(ledger, first, end - first, judge, tally, tally->error) < 0)
            return -1;
    }
    return 0;
}

static enum ledger_outcome survey(struct ledger_wait *wait, struct ledger *ledger,
                                  struct error *error)
{
    if (!wait->nodes && !begin_watching(wait, ledger)) {
        error_system(error, "cannot watch the ledger");
        return LEDGER_TROUBLE;
    }
    struct tally tally = {.wait = wait, .ledger = ledger, .error = error};
    if (wait->proves_death)
        tally.all = lock_probe_all(ledger->fd, &ledger->header);
    wait->pending_bytes = wait->unfinished = wait->unsure = 0;
    wait->aborted = ledger->header.flags & LEDGER_ABORTED;
    if (judge_wanted(ledger, &tally) < 0)
        return LEDGER_TROUBLE;
    /* On NFS, a ledger that is removed keeps a name for as long as it is open. */
    if (!tally.may_cede)
        sys_close(&wait->bell_lock);
    if (tally.unattended && wait->yields && !wait->is_copy)
        return LEDGER_UNATTENDED;
    if (tally.faults && (!wait->thorough || tally.faults == tally.waited_for))
        return LEDGER_BROKEN;
    if (!tally.waited_for)
        return tally.owing ? LEDGER_REACHED : LEDGER_ALL_DONE;
    ring_if_due(wait, ledger);
    return LEDGER_WAITING;
}

/* A look can fail only because someone is changing the ledger just then. */
static bool is_passing(struct ledger_wait *wait)
{
    if (!wait->doubted_ms)
        wait->doubted_ms = now_ms();
    return now_ms() - wait->doubted_ms < MIN(wait->timeout_ms, DOUBT_PATIENCE_MS);
}

static enum ledger_outcome look(struct ledger_wait *wait, struct error *error)
{
    struct ledger ledger;
    if (ledger_open(wait->location, &ledger, error) < 0) {
        if (error->code != ENODATA && error->code != EBADMSG)
            return LEDGER_TROUBLE;
        return is_passing(wait) ? LEDGER_WAITING : LEDGER_BROKEN;
    }
    enum ledger_outcome outcome = LEDGER_GONE;
    if (!wait->open_id)
        wait->open_id = ledger.header.open_id;
    if (ledger.header.open_id == wait->open_id &&
        (!wait->nodes || ledger.header.nodes == wait->header.nodes)) {
        wait->header = ledger.header;
        outcome = survey(wait, &ledger, error);
        bool holds = wait->goal == GOAL_CALLS && outcome == LEDGER_REACHED;
        if (wait->skips && outcome != LEDGER_WAITING && !holds) {
            wait->skips = false;
            outcome = survey(wait, &ledger, error);
        }
        wait->skips = outcome == LEDGER_WAITING;
        if (outcome != LEDGER_TROUBLE)
            wait->doubted_ms = 0;
    }
    ledger_close(&ledger);
    return outcome;
}

struct ledger_wait ledger_wait_on(const struct ledger_found *found, enum ledger_goal goal,
                                  int64_t timeout_ms)
{
    return (struct ledger_wait){
        .location = &found->location,
        .goal = goal,
        .open_id = found->open_id,
        .timeout_ms = found->tie == TIE_UNSURE ? MIN(timeout_ms, UNSURE_TIMEOUT_MS) : timeout_ms,
        .proves_death = true,
        .is_copy = found->tie == TIE_COPY};
}

enum ledger_outcome ledger_wait_step(struct ledger_wait *wait, struct error *error)
{
    if (wait->token && wait->is_needless && wait->is_needless(wait->context))
        return LEDGER_REACHED;
    if (!wait->token) {
        wait->token = sys_random_id();
        wait->started_ms = now_ms();
    }
    wait->rang = false;
    wait->pause_ms = 5;
    enum ledger_outcome outcome = look(wait, error);
    if (outcome != LEDGER_TROUBLE)
        return outcome;
    if (error->code == ENOENT)
        return LEDGER_GONE;
    /* A ledger that another client removes in mid-read goes stale; the next look finds it gone. */
    return error->code == ESTALE && is_passing(wait) ? LEDGER_WAITING : LEDGER_TROUBLE;
}

void ledger_wait_end(struct ledger_wait *wait)
{
    if (wait->nodes)
        sys_close(&wait->bell_lock);
    free(wait->nodes);
    wait->nodes = NULL;
    wait->skips = false;
}
