#include "daemon/file/report_rules.h"

enum {
    /* How often the bell is read: while other nodes may be waiting for a call, while anything else
     * is pending, and otherwise. */
    BEHIND_POLL_MS = 4,
    PENDING_POLL_MS = 100,
    IDLE_POLL_MS = 1000,
    NODES_A_POLL_MS = 20,
    PROGRESS_REPORT_MS = 1000,
    /* All nodes together write so many pages a millisecond of news that nobody has asked for. They
     * answer the bell no more often than they read it. */
    NODES_A_REPORT_MS = 2,
    /* A burst that is synced sooner than this costs no page, nor does a shorter lull. */
    TELL_DEBT_MS = 20,
    TELL_CAUGHT_UP_MS = 100,
    /* Leases outlast a lull that nobody waits in, since new ones cost round trips and a pause. */
    KEEP_LEASES_MS = 250,
};

static int64_t quiet_ms(uint32_t nodes)
{
    return (nodes - 1) / NODES_A_REPORT_MS;
}

static int64_t least_poll_ms(const struct report_facts *facts)
{
    return MIN(facts->nodes / NODES_A_POLL_MS, facts->timeout_ms / 4);
}

static bool says_caught_up(const struct ledger_page *page)
{
    return page->annex.flags & NODE_CAUGHT_UP;
}

int64_t report_debt_due(struct report_history *history, bool pending, uint32_t nodes, int64_t now)
{
    if (pending != history->pending)
        history->since_ms = now;
    history->pending = pending;
    if (says_caught_up(&history->page) != pending)
        return NEVER;
    return history->since_ms + (pending ? TELL_DEBT_MS : MAX(TELL_CAUGHT_UP_MS, quiet_ms(nodes)));
}

/* Other nodes take a change of the mtime as ours if it is within `timeout` of `writing_ns`. */
bool report_announces(const struct ledger_page *page, int64_t timeout_ms, int64_t wall_ns)
{
    return page->writing_ns && (wall_ns - page->writing_ns) / 1000000 < timeout_ms / 2;
}

static enum node_state state_of(const struct report_facts *facts)
{
    bool open = facts->state == FILE_OPEN;
    if (facts->state == FILE_DISCARDING || (facts->lost && (open || !facts->pending)))
        return NODE_LOST;
    if (health_is_stuck(facts->health))
        return facts->health == HEALTH_HELD ? NODE_HELD : NODE_FAILED;
    return open ? NODE_OPEN : facts->pending ? NODE_DRAINING : NODE_DONE;
}

void report_compose(const struct report_history *history, const struct report_facts *facts,
                    struct ledger_page *page)
{
    *page = (struct ledger_page){.rounds = history->bell.rounds,
                                 .answered = history->bell.answered,
                                 .drained_call = facts->drained_call,
                                 .pending_bytes = facts->pending_bytes,
                                 .mtime_ns = facts->mtime_ns,
                                 .writing_ns = facts->unexplained_ns,
                                 .state = state_of(facts)};
    page->note = (struct lease_note){.heard = history->question,
                                     .pending_end = facts->pending_end,
                                     .witnessed_ns = facts->witnessed_ns,
                                     .wrote_ns = facts->wrote_ns};
    if (page->state != NODE_DONE && facts->writing)
        page->writing_ns = facts->wall_ns;
    if (page->state == NODE_OPEN && !facts->pending &&
        (facts->steady || says_caught_up(&history->page)))
        page->annex.flags |= NODE_CAUGHT_UP;
    if (facts->aborted)
        page->annex.flags |= NODE_ABORTED;
}

/* What the safety of the data rests on, or this node's own drain waits for. */
static bool has_urgent_news(const struct report_facts *facts, const struct ledger_page *old,
                            const struct ledger_page *page, int64_t age_ms)
{
    if (facts->steady && says_caught_up(page) != says_caught_up(old))
        return true;
    /* On one node, a close that waits will soon remove the ledger anyway. */
    bool fleeting = page->state == NODE_DRAINING && old->state == NODE_OPEN && facts->nodes == 1 &&
                    facts->awaited;
    if (page->state != old->state && !fleeting)
        return true;
    if (facts->nodes == 1)
        return false;
    if (page->note.witnessed_ns && !old->note.witnessed_ns)
        return true;
    /* Custody compares these between nodes, with a margin that does not grow with them. */
    if ((page->note.witnessed_ns != old->note.witnessed_ns ||
         page->note.wrote_ns != old->note.wrote_ns) &&
        age_ms >= PROGRESS_REPORT_MS)
        return true;
    bool changes =
        facts->writing || page->mtime_ns != old->mtime_ns || (page->writing_ns && !old->writing_ns);
    return changes && !report_announces(old, facts->timeout_ms, facts->wall_ns);
}

/* Whoever needs it sooner rings the bell. */
static bool has_other_news(const struct report_facts *facts, const struct ledger_page *old,
                           const struct ledger_page *page, int64_t age_ms)
{
    if (page->pending_bytes != old->pending_bytes && age_ms >= PROGRESS_REPORT_MS)
        return true;
    if (facts->nodes == 1)
        return false;
    if ((page->drained_call != old->drained_call && !facts->calling) ||
        !page->note.witnessed_ns != !old->note.witnessed_ns)
        return true;
    return !facts->writing &&
           (page->mtime_ns != old->mtime_ns || !page->writing_ns != !old->writing_ns);
}

static bool has_news(const struct report_history *history, const struct report_facts *facts,
                     const struct ledger_page *page)
{
    const struct ledger_page *old = &history->page;
    int64_t age_ms = facts->now_ms - history->written_ms;
    bool is_asked = history->must_write || page->rounds != old->rounds;
    return has_urgent_news(facts, old, page, age_ms) ||
           (is_asked && age_ms >= least_poll_ms(facts)) ||
           (age_ms >= quiet_ms(facts->nodes) && has_other_news(facts, old, page, age_ms));
}

static int64_t poll_ms(const struct report_history *history, const struct report_facts *facts)
{
    int64_t interval = facts->pending || facts->writing ? PENDING_POLL_MS : IDLE_POLL_MS;
    /* A job's second open of the file waits for every node to answer, and mostly follows closely on
     * its other calls. So the looks thin out gradually after each report. */
    if (facts->nodes > 1)
        interval = MIN(interval, BEHIND_POLL_MS + (history->visited_ms - history->written_ms) / 2);
    interval = MAX(interval, BEHIND_POLL_MS);
    if (history->page.drained_call < facts->logged_call && facts->state == FILE_OPEN)
        interval = facts->calling ? PENDING_POLL_MS : BEHIND_POLL_MS;
    if (facts->leased)
        interval = BEHIND_POLL_MS;
    if (history->must_write || history->bell.rounds != history->page.rounds)
        interval = 0;
    interval = MAX(interval, least_poll_ms(facts));
    return MIN(interval, facts->timeout_ms / 4 + 1);
}

enum report_action report_decide(const struct report_history *history,
                                 const struct report_facts *facts, const struct ledger_page *page,
                                 int64_t *due)
{
    bool closed = facts->state != FILE_OPEN;
    bool ending = facts->state == FILE_DISCARDING || (closed && !facts->pending);
    bool stuck = closed && !ending && health_is_stuck(facts->health);
    *due = NEVER;
    if (stuck && facts->foreign)
        return REPORT_WAIT;
    if (facts->now_ms < history->retry_ms) {
        *due = history->retry_ms;
        return REPORT_WAIT;
    }
    if (ending)
        return facts->busy ? REPORT_WAIT : REPORT_FINISH;
    if (!facts->has_ledger)
        return REPORT_WAIT;
    if (has_news(history, facts, page))
        return REPORT_WRITE;
    /* Its page turns every waiter away, so nobody rings. */
    if (stuck)
        return REPORT_WAIT;
    int64_t poll_due = history->visited_ms + poll_ms(history, facts);
    if (poll_due <= facts->now_ms)
        return REPORT_LISTEN;
    *due = poll_due;
    return REPORT_WAIT;
}

/* Leases over bytes that were lost stay, so that whoever wants those bytes hears of it. */
bool report_may_release(struct report_history *history, const struct report_facts *facts,
                        const struct ledger_page *page)
{
    if (!facts->leased)
        history->served = facts->served;
    return facts->leased && !facts->pending && page->state == NODE_OPEN &&
           (facts->served != history->served ||
            facts->now_ms - history->since_ms >= KEEP_LEASES_MS);
}

void report_hear_question(struct report_history *history, uint64_t question, bool leased)
{
    if (!leased || !question || question == history->question)
        return;
    history->question = question;
    history->must_write = true;
}

void report_hear_bell(struct report_history *history, uint64_t value, bool pending,
                      struct tickets *drains)
{
    struct bell *bell = &history->bell;
    history->must_write |= value != bell->heard && (bell->ticket || pending);
    bell->heard = value;
    /* Waiters count on a round beginning only after the last one was reported. */
    if (value != bell->answered && !bell->ticket && history->page.rounds == bell->rounds) {
        bell->answering = value;
        bell->ticket = tickets_take(drains);
    }
}

void report_end_round(struct report_history *history, const struct tickets *drains)
{
    struct bell *bell = &history->bell;
    if (!bell->ticket || ticket_waits(drains, bell->ticket))
        return;
    bell->ticket = 0;
    bell->answered = bell->answering;
    bell->rounds++;
}
