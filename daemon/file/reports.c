/* A visit that fails is repeated after a pause that doubles, and the drain goes on meanwhile. The
 * last page is given up only if the ledger is another open's or was never made, or after a discard.
 */
#include "daemon/file/reports.h"

#include "common/base/say.h"
#include "daemon/file/report_rules.h"
#include "daemon/work/custody.h"
#include "daemon/work/ledger_task.h"

#include <fcntl.h>
#include <stdlib.h>

enum {
    WRITING_LINGERS_MS = 250,
    EXPLAIN_MS = 100,
    POINT_AFTER_MS =
        500, /* of an open file: one that is soon closed and drained needs no pointer */
    LONGEST_RETRY_MS = 10000,
    LONGEST_RETRY_WHILE_OPEN_MS = 1000,
    FAILURES_TO_WARN = 3,
    MOST_TRIES_TO_DISCARD = 2,
};

struct reports {
    struct report_history history;
    int failures;
    int64_t explained_ms;
    bool shared, deleted; /* as the header has said */
    uint32_t deferred;
    bool hurried, stopping;
    uint32_t promised; /* NODE_CAUGHT_UP, if the page of the visit under way has it */
    int offered;       /* a rank's descriptor with the lock, until a visit may have it; or -1 */
    int lent;          /* the same descriptor, for as long as no visit may close it; or -1 */
    int leases;        /* the description that owns them, until the last visit takes it; or -1 */
    struct task task;
    struct ledger_task visit;
};

struct reports *reports_new(void)
{
    struct reports *reports = calloc(1, sizeof *reports);
    if (reports) {
        reports->visit.ledger.fd = reports->visit.lock = reports->offered = reports->leases = -1;
        reports->lent = -1;
        reports->visit.may_lock = reports->visit.has_pointer = true;
        reports->history.since_ms = reports->history.visited_ms = reports->history.written_ms =
            reports->explained_ms = now_ms();
    }
    return reports;
}

void reports_close(struct file *file)
{
    struct reports *reports = file->reports;
    if (reports->visit.ledger.borrowed)
        ledger_close(&reports->visit.ledger);
    reports->lent = -1;
    int *fds[] = {&reports->visit.ledger.fd, &reports->visit.lock, &reports->offered,
                  &reports->leases};
    for (size_t i = 0; i < COUNT_OF(fds); i++) {
        pool_close(&file->set->pool, file->store.identity.device, *fds[i]);
        *fds[i] = -1;
    }
}

static bool has_ledger(const struct file *file)
{
    return file->store.board->active && !file->store.board->deleted;
}

static bool hears_bids(const struct file *file)
{
    return file->state == FILE_OPEN && file->reports->leases >= 0 && file->closes_early &&
           file->store.board->leases.count > 0;
}

/* Whoever waits for the drain counts on all that is pending now to reach the target. */
static bool may_cede(const struct file *file)
{
    return hears_bids(file) && file->flushed && !batch_task_is_busy(file->batch) &&
           !tickets_outstanding(&file->drains) && !file->copy && !file_has_loss(file) &&
           file->reports->failures == 0;
}

bool reports_cedes(const struct file *file)
{
    const struct reports *reports = file->reports;
    return reports->task.busy ? reports->visit.cedes : reports->visit.has_bidder && may_cede(file);
}

static void finish(struct file *file)
{
    const struct ledger_task *visit = &file->reports->visit;
    /* The loss of power came after the ledger had been told that all was well. */
    if (visit->was_done || visit->error.code)
        file->progress->flags &= ~(uint32_t)PROGRESS_CUT;
    file_move(file, file->state == FILE_DISCARDING ? FILE_DISCARDED : FILE_FINISHED);
    struct error loss;
    if (file_complaint(file, &loss))
        say(SAY_ERROR, "%s is incomplete: %s", file->store.identity.path, loss.text);
    else
        say(SAY_INFO, "%s: drained %s", file->store.identity.path,
            text_size(file->progress->drained_bytes).text);
}

static void visit_done(struct task *task)
{
    struct file *file = task->owner;
    struct reports *reports = file->reports;
    struct report_history *history = &reports->history;
    const struct ledger_task *visit = &reports->visit;
    bool foreign = visit->error.code == CUSTODY_HELD;
    file->other_tasks--;
    history->visited_ms = now_ms();
    reports->failures = visit->error.code ? reports->failures + 1 : 0;
    if (visit->kind == LEDGER_TASK_FINISH &&
        (!visit->error.code || foreign || !has_ledger(file) ||
         (file->state == FILE_DISCARDING && reports->failures >= MOST_TRIES_TO_DISCARD))) {
        finish(file);
    } else if (visit->error.code) {
        /* Another node may be running the ledger's plan. */
        int allowed = FAILURES_TO_WARN * (visit->error.code == EAGAIN ? 3 : 1);
        if (reports->failures == allowed && !foreign)
            say(SAY_WARN, "%s: %s; trying again", file->store.identity.path, visit->error.text);
        int64_t longest = file->state == FILE_OPEN ? LONGEST_RETRY_WHILE_OPEN_MS : LONGEST_RETRY_MS;
        history->retry_ms = now_ms() + MIN(INT64_C(5) << MIN(reports->failures, 12), longest);
        history->must_write |= visit->kind == LEDGER_TASK_WRITE;
    } else {
        if (visit->kind == LEDGER_TASK_WRITE) {
            history->page = visit->page;
            history->written_ms = now_ms();
        }
        reports->shared |= (visit->ledger.header.flags & LEDGER_SHARED) != 0;
        reports->deferred = visit->deferred;
        reports->deleted |= (visit->ledger.header.flags & LEDGER_DELETED) != 0;
        file->store.board->leases.barred |= reports->shared;
        report_hear_question(history, visit->question, file->store.board->leases.count > 0);
        report_hear_bell(history, visit->bell, file_is_pending(file), &file->drains);
    }
    file_advance(file);
}

static void run_visit(struct task *task)
{
    ledger_task_run(&((struct file *)task->owner)->reports->visit);
}

static void start_visit(struct file *file, enum ledger_task_kind kind)
{
    struct reports *reports = file->reports;
    struct ledger_task *visit = &reports->visit;
    visit->store = &file->store;
    visit->kind = kind;
    visit->directory = file->directory;
    reports->promised = visit->page.annex.flags & NODE_CAUGHT_UP;
    visit->may_point =
        TAILQ_EMPTY(&file->waiters) && !reports->stopping &&
        (file->state != FILE_OPEN || clock_ns(CLOCK_REALTIME) - file->store.identity.created_ns >
                                         POINT_AFTER_MS * INT64_C(1000000));
    if (visit->lock < 0) {
        visit->lock = reports->offered;
        reports->offered = -1;
    }
    visit->leases = reports->leases;
    visit->hears_bids = hears_bids(file);
    visit->cedes = reports_cedes(file);
    if (kind == LEDGER_TASK_FINISH)
        reports->leases = reports->lent = -1;
    text_copy(visit->page.host, sizeof visit->page.host, file->set->host);
    struct error error;
    if (file_complaint(file, &error)) {
        visit->page.code = error.code;
        text_copy(visit->page.text, sizeof visit->page.text, error.text);
    }
    visit->explain = file->state == FILE_OPEN && !batch_task_is_busy(file->batch) &&
                     file->store.board->touches != file->store.board->explained &&
                     now_ms() - reports->explained_ms > EXPLAIN_MS;
    if (visit->explain)
        reports->explained_ms = now_ms();
    if (kind != LEDGER_TASK_LISTEN)
        reports->history.must_write = reports->hurried = false;
    reports->task = (struct task){.run = run_visit,
                                  .done = visit_done,
                                  .owner = file,
                                  .kind = LANE_LEDGER,
                                  .device = file->store.identity.device};
    file->other_tasks++;
    pool_submit(&file->set->pool, &reports->task);
}

static struct report_facts gather_facts(const struct file *file)
{
    const struct board *board = file->store.board;
    struct report_facts facts = {
        .now_ms = now_ms(),
        .wall_ns = clock_ns(CLOCK_REALTIME),
        .nodes = file->store.identity.nodes,
        .timeout_ms = file->store.identity.timeout_ms,
        .state = file->state,
        .health = file->health.state,
        .pending = file_is_pending(file) ||
                   (file->state == FILE_DRAINING && board->direct_flush == DIRECT_FLUSH_OWED),
        .lost = file_has_loss(file),
        .writing = file->pass == PASS_ANNOUNCING ||
                   batch_task_wrote_within(file->batch, WRITING_LINGERS_MS),
        .busy = file_is_busy(file),
        .awaited = !TAILQ_EMPTY(&file->waiters),
        .aborted = file_was_aborted(file),
        .has_ledger = has_ledger(file),
        .foreign = file->reports->visit.error.code == CUSTODY_HELD,
        .pending_bytes = file_pending_bytes(file),
        .logged_call = file_logged_call(file),
        .drained_call = board->drained_call,
        .unexplained_ns = board_unexplained_ns(board),
        .calling = file->calls.calling,
        .leased = board->leases.count > 0 && file->state == FILE_OPEN,
        .served = file->drains.served,
        .pending_end = board_pending_end(board),
        .witnessed_ns = board->witnessed_ns,
        .wrote_ns = MAX(board->touched_ns, board->leases.written_ns),
    };
    /* Read last, so that it covers every change that `unexplained_ns` leaves out. */
    facts.mtime_ns = board->mtime_ns;
    return facts;
}

/* The lock speaks for this open alone. A batch may have borrowed its descriptor. */
static void leave_foreign_ledger(struct file *file)
{
    struct reports *reports = file->reports;
    if (reports->visit.error.code != CUSTODY_HELD || reports->visit.lock < 0)
        return;
    reports->lent = -1;
    if (batch_task_is_busy(file->batch))
        return;
    pool_close(&file->set->pool, file->store.identity.device, reports->visit.lock);
    reports->visit.lock = -1;
}

int64_t reports_step(struct file *file)
{
    static const enum ledger_task_kind kinds[] = {[REPORT_LISTEN] = LEDGER_TASK_LISTEN,
                                                  [REPORT_WRITE] = LEDGER_TASK_WRITE,
                                                  [REPORT_FINISH] = LEDGER_TASK_FINISH};
    struct reports *reports = file->reports;
    report_end_round(&reports->history, &file->drains);
    if (reports->task.busy || file_state_is_finished(file->state) || file->state == FILE_UNREADABLE)
        return NEVER;
    leave_foreign_ledger(file);
    /* Nobody can ever read what a job that has gone wrote to a file that it had deleted. */
    if ((file->store.board->deleted || reports->deleted) && file->state == FILE_DRAINING &&
        file_is_pending(file) && !store_has_ranks(&file->store, 0, ENTRY_MAX_SLOTS))
        file_discard(file);
    struct report_facts facts = gather_facts(file);
    int64_t debt_due = report_debt_due(&reports->history, facts.pending, facts.nodes, facts.now_ms);
    facts.steady = reports->hurried || reports->stopping || debt_due <= facts.now_ms;
    struct ledger_page *page = &reports->visit.page;
    report_compose(&reports->history, &facts, page);
    int64_t due;
    enum report_action action = report_decide(&reports->history, &facts, page, &due);
    reports->visit.releases = report_may_release(&reports->history, &facts, page);
    if (action == REPORT_WAIT && reports_cedes(file))
        action = REPORT_LISTEN;
    if (action != REPORT_WAIT)
        start_visit(file, kinds[action]);
    return facts.steady ? due : MIN(due, debt_due);
}

void reports_take_lock(struct file *file, int *fd)
{
    if (file->reports->offered >= 0)
        return;
    file->reports->offered = file->reports->lent = *fd;
    *fd = -1;
}

int reports_lend_ledger(const struct file *file)
{
    return file->reports->lent;
}

int reports_share_leases(struct file *file, int offered)
{
    struct reports *reports = file->reports;
    if (reports->leases < 0 && offered >= 0 && file->store.identity.nodes > 1 &&
        file->state == FILE_OPEN)
        reports->leases = fcntl(offered, F_DUPFD_CLOEXEC, 0);
    file->store.board->leases.daemon_shares = reports->leases >= 0;
    return reports->leases;
}

void reports_begin_stop(struct file *file)
{
    file->reports->stopping = true;
}

static bool is_true(const struct file *file)
{
    const struct reports *reports = file->reports;
    uint32_t truth = file->state == FILE_OPEN && !file_is_pending(file) ? NODE_CAUGHT_UP : 0;
    if (reports->failures > 0 || !has_ledger(file) || file_state_is_finished(file->state) ||
        (truth && (health_is_stuck(file->health.state) || file_has_loss(file))))
        return true;
    return (reports->history.page.annex.flags & NODE_CAUGHT_UP) == truth &&
           (!reports_is_writing(file) || reports->promised == truth);
}

bool reports_make_true(struct file *file)
{
    if (is_true(file))
        return true;
    file->reports->hurried = true;
    (void)reports_step(file);
    return false;
}

/* An adopted entry has its lock again, and so cannot be given up unawares, before it is drained. */
bool reports_come_first(const struct file *file)
{
    const struct reports *reports = file->reports;
    const struct error *last = reports_outcome(file);
    if (reports->failures > 0 || !has_ledger(file) || (last && last->code == CUSTODY_HELD))
        return false;
    return !reports_has_page(file) || (reports->stopping && !is_true(file));
}

/* On one node, the rank that makes the ledger writes the first page. */
void reports_note_new(struct file *file)
{
    struct reports *reports = file->reports;
    if (file->store.identity.nodes == 1)
        reports->history.page.state = NODE_OPEN;
    reports->visit.may_lock = reports->visit.has_pointer = false;
}

void reports_listen_now(struct file *file)
{
    file->reports->history.visited_ms = 0;
}

void reports_retry_now(struct file *file)
{
    file->reports->history.retry_ms = 0;
}

void reports_forget_failures(struct file *file)
{
    file->reports->failures = 0;
}

bool reports_has_page(const struct file *file)
{
    return file->reports->history.page.state != NODE_BLANK;
}

bool reports_must_announce(const struct file *file)
{
    const struct identity *identity = &file->store.identity;
    return identity->nodes > 1 && !report_announces(&file->reports->history.page,
                                                    identity->timeout_ms, clock_ns(CLOCK_REALTIME));
}

bool reports_is_shared(const struct file *file)
{
    return file->reports->shared;
}

uint32_t reports_deferred(const struct file *file)
{
    return file_state_is_finished(file->state) ? 0 : file->reports->deferred;
}

bool reports_is_writing(const struct file *file)
{
    return file->reports->task.busy && file->reports->visit.kind == LEDGER_TASK_WRITE;
}

int reports_failures(const struct file *file)
{
    return file->reports->failures;
}

const struct error *reports_outcome(const struct file *file)
{
    return file->reports->task.busy ? NULL : &file->reports->visit.error;
}
