/* The doorbell, a ticket or a timer brings a file here. With records pending, a pass is planned up
 * to a limit, and batches run one at a time until one reaches it. Each that succeeds moves the
 * logs' drained positions and frees segments, and the last serves the pass's tickets.
 *
 * A batch that fails changes nothing, and is repeated. Once health.c has lost patience, the tickets
 * are refused and the logs stay. A batch is cancelled by a pause, a discard or a copy. */
#include "daemon/file/draining.h"

#include "common/base/say.h"
#include "common/ledger/leases.h"
#include "daemon/file/copy.h"
#include "daemon/file/drain_rules.h"
#include "daemon/file/handles.h"
#include "daemon/file/log_flush.h"
#include "daemon/file/reports.h"

#include <stdlib.h>
#include <string.h>

enum { BATCH_BYTES = 64 * 1024 * 1024, LARGE_BATCH_BYTES = 4 * BATCH_BYTES };
enum { QUEUE_LOOK_MS = 500, NO_MEMORY_PAUSE_MS = 20, BID_PAUSE_MS = 2, HOLDS_A_TIMEOUT = 20 };

struct draining {
    struct pass pass;
    struct drain_pace pace;
    struct burst_watch watch;
    uint64_t idle_order; /* the order counter when nothing was last pending */
    uint64_t force_ticket, stop_ticket;
    uint64_t tried_ticket; /* the last that was taken before the batch began */
    int64_t held_ms;       /* since when a bidder has held a due batch back, or 0 */
};

struct draining *draining_new(void)
{
    return calloc(1, sizeof(struct draining));
}

static void move_pass(struct file *file, enum pass_state state)
{
    state_check_move("a pass", pass_states, file->pass, state, NULL);
    file->pass = state;
}

static struct pass plan_pass(const struct file *file, bool urgent)
{
    return drain_plan_pass(file->store.board, file->drains.asked, file_logged_call(file),
                           file->state == FILE_OPEN, urgent);
}

static void end_pass(struct file *file, const struct pass *pass)
{
    (void)INVARIANT(pass->ticket <= file->drains.asked, NULL);
    file->drains.served = MAX(file->drains.served, pass->ticket);
    if (pass->call > file->store.board->drained_call)
        file->store.board->drained_call = pass->call;
}

static void note_failure(struct file *file, const struct error *error)
{
    const char *path = file->store.identity.path;
    bool news = health_note_failure(&file->health, error, &file->store.identity, now_ms());
    if (file->health.state == HEALTH_RETRYING) {
        file->set->retries++;
        if (news)
            say(SAY_WARN, "%s: %s; trying again", path, error->text);
        return;
    }
    file->drains.refused = file->draining->tried_ticket;
    if (news)
        say(SAY_ERROR, "%s: %s; %s is safe in the spool. See: spillway recover%s %s", path,
            error->text, text_size(file_pending_bytes(file)).text,
            file->health.state == HEALTH_HELD ? " --force" : "", path);
}

static void note_success(struct file *file, struct batch_outcome *outcome)
{
    struct progress *old = file->progress;
    file->progress = outcome->progress;
    outcome->progress = old;
    health_note_success(&file->health);
    for (uint64_t i = 0; i < file->progress->slots; i++)
        file->store.board->slot[i].drained = file->progress->position[i];
    file_release_segments(file);
    struct error loss;
    if (memcmp(old->lost, file->progress->lost, sizeof old->lost) != 0 &&
        file_complaint(file, &loss))
        say(SAY_ERROR, "%s: %s", file->store.identity.path, loss.text);
    if (outcome->complete)
        end_pass(file, &file->draining->pass);
    drain_pace_after_batch(&file->draining->pace, outcome->bytes, now_ms());
}

static void wake_queued(struct file *earlier)
{
    for (struct file *file = earlier; (file = TAILQ_NEXT(file, link));)
        if (file->pass == PASS_QUEUED)
            file_wake(file);
}

void draining_batch_done(void *owner, struct batch_outcome *outcome)
{
    struct file *file = owner;
    file->set->batches--;
    if (outcome->copy) {
        copy_note_batch(file, outcome);
    } else {
        move_pass(file, outcome->end == BATCH_CHECKED ? PASS_ANNOUNCING : PASS_WAITING);
        file->flushed = outcome->end == BATCH_DONE && outcome->flushed;
        if (outcome->end == BATCH_DONE)
            note_success(file, outcome);
        else if (outcome->end == BATCH_FAILED)
            note_failure(file, &outcome->error);
    }
    free(outcome->progress);
    if (file->state != FILE_OPEN)
        wake_queued(file);
    file_advance(file);
}

static bool goes_first(const struct file *earlier, const struct file *file)
{
    struct queue_facts facts = {.identity = &earlier->store.identity,
                                .state = earlier->state,
                                .health = earlier->health.state,
                                .closed_ns = handles_closed_ns(earlier)};
    /* Only to spare the walk over the slots of every other file. */
    if (earlier->state == FILE_DRAINING && file_is_pending(earlier))
        facts.staged_bytes = file_staged_bytes(earlier);
    return drain_goes_first(&facts, &file->store.identity);
}

bool draining_is_behind(const struct file *file)
{
    const struct file *other = TAILQ_FIRST(&file->set->list);
    while (other != file && !goes_first(other, file))
        other = TAILQ_NEXT(other, link);
    return other != file;
}

static bool is_forced(const struct file *file)
{
    return ticket_waits(&file->drains, file->draining->force_ticket);
}

/* Small enough to free room, and to let other files have their turn, every so often. But the link
 * may be idle during each batch's flush, which whoever waits for a whole pass pays for. And
 * where bytes were ceded others are overwritten too, which only one batch can merge. */
static int64_t batch_bytes(const struct file *file)
{
    const struct file_set *set = file->set;
    bool large = tickets_outstanding(&file->drains) || file->store.board->cessions > 0;
    int64_t most = large ? LARGE_BATCH_BYTES : BATCH_BYTES;
    int64_t bytes = MIN(most, set->spool.capacity / 4), limit = set->meter.limit;
    return MAX(limit ? MIN(bytes, 2 * limit) : bytes, 1);
}

static bool start_batch(struct file *file, const struct progress *from, uint64_t limit,
                        bool check_only)
{
    struct file_set *set = file->set;
    struct batch_plan plan = {
        .store = &file->store,
        .request = {.logs = set->spool.logs,
                    .store = file->store.identity.nodes > 1 ? file->store.fd : -1,
                    .entry = file->store.identity.id,
                    .board = file->store.board,
                    .domain_size = file->store.identity.domain_size,
                    .limit = limit,
                    .enough = batch_bytes(file),
                    .tails_are_lost = file->progress->flags & PROGRESS_CUT,
                    .force = is_forced(file)},
        .from = from,
        .copy_to = copy_path(file),
        .directory = file->directory,
        .ledger = reports_lend_ledger(file),
        .check_only = check_only,
        .urgent = tickets_outstanding(&file->drains),
        .closes_early = file->closes_early,
        .closed = file->state != FILE_OPEN,
        .writers = set->writers,
        .meter = &set->meter,
    };
    if (!from || batch_task_start(file->batch, &plan) < 0)
        return false;
    set->batches++;
    file->draining->tried_ticket = file->drains.asked;
    return true;
}

/* With nothing pending, every ticket is served and the daemon asks for the doorbell. */
static bool go_idle(struct file *file)
{
    struct board *board = file->store.board;
    if (file_is_pending(file))
        return false;
    board->asleep = !file->calls.calling;
    struct pass pass = plan_pass(file, true);
    if (file_is_pending(file))
        return false;
    end_pass(file, &pass);
    file->draining->idle_order = board->order;
    file->draining->held_ms = 0;
    if (file->pass != PASS_IDLE)
        move_pass(file, PASS_IDLE);
    return true;
}

static int64_t batch_due(struct file *file, bool urgent, int64_t now)
{
    int64_t staged = file_staged_bytes(file);
    struct drain_facts facts = {
        .now_ms = now,
        .urgent = urgent,
        .paused = file->set->paused,
        .open = file->state == FILE_OPEN,
        .only_on_close = file->store.identity.flags & ENTRY_ONCLOSE,
        .closes_early = file->closes_early,
        .leased = file->store.board->leases.count > 0,
        .syncing = tickets_outstanding(log_flush_tickets(file)),
        .health = file->health.state,
        .retry_ms = file->health.retry_ms,
        .pending_bytes = staged - file->progress->drained_bytes,
        .records = file->store.board->order - file->draining->idle_order,
        /* Calls count too: while they fill other nodes' domains, this one gets no bytes. */
        .activity = staged + (int64_t)(file_logged_call(file) % INT32_MAX),
    };
    return drain_due(&file->draining->pace, &facts);
}

/* A batch would spoil the bid. But a bidder may be stopped. */
static bool waits_for_bidder(struct file *file)
{
    int64_t *since_ms = &file->draining->held_ms;
    if (!lease_holds_drain(file->store.board))
        *since_ms = 0;
    else if (!*since_ms)
        *since_ms = now_ms();
    return *since_ms && now_ms() - *since_ms < file->store.identity.timeout_ms / HOLDS_A_TIMEOUT;
}

static int64_t start_due_batch(struct file *file, bool urgent, bool checked)
{
    if (waits_for_bidder(file))
        return now_ms() + BID_PAUSE_MS;
    struct start_facts facts = {.urgent = urgent,
                                .behind = !urgent && draining_is_behind(file),
                                .must_announce = reports_must_announce(file),
                                .checked = checked,
                                .forced = is_forced(file),
                                .ledger_failing = reports_failures(file) > 0};
    facts.ranks_live = facts.must_announce && store_has_ranks(&file->store, 0, ENTRY_MAX_SLOTS);
    enum pass_state next = drain_start(&facts);
    if (next == PASS_CHECKING || next == PASS_WRITING) {
        struct pass *pass = &file->draining->pass;
        /* A pass that serves someone keeps its limit, or busy writers could put its end off. */
        if (!ticket_waits(&file->drains, pass->ticket))
            *pass = plan_pass(file, urgent);
        file->store.board->batches++;
        if (!start_batch(file, file->progress, pass->limit, next == PASS_CHECKING))
            return now_ms() + NO_MEMORY_PAUSE_MS;
    }
    move_pass(file, next);
    return next == PASS_QUEUED ? now_ms() + QUEUE_LOOK_MS : NEVER;
}

int64_t draining_step(struct file *file)
{
    bool urgent = tickets_outstanding(&file->drains);
    bool discarded = file_state_is_discarded(file->state);
    if (batch_task_is_busy(file->batch)) {
        if (discarded || (file->set->paused && !urgent))
            batch_task_cancel(file->batch);
        if (urgent)
            batch_task_hurry(file->batch);
        return NEVER;
    }
    (void)INVARIANT(file->pass != PASS_CHECKING && file->pass != PASS_WRITING, NULL);
    bool checked = file->pass == PASS_ANNOUNCING;
    if (file->pass == PASS_ANNOUNCING || file->pass == PASS_QUEUED)
        move_pass(file, PASS_WAITING);
    if (reports_cedes(file))
        return NEVER;
    if (file->copy)
        return start_batch(file, copy_position(file), UINT64_MAX, false)
                   ? NEVER
                   : now_ms() + NO_MEMORY_PAUSE_MS;
    if (file->state == FILE_UNREADABLE)
        file->drains.refused = file->drains.asked;
    if (file->state == FILE_UNREADABLE || discarded || go_idle(file))
        return NEVER;

    int64_t now = now_ms();
    if (file->store.board->asleep)
        file->store.board->asleep = false;
    if (file->pass == PASS_IDLE) {
        move_pass(file, PASS_WAITING);
        drain_pace_wake(&file->draining->pace, now);
    }
    if (reports_come_first(file))
        return NEVER;
    int64_t due = batch_due(file, urgent, now);
    return due > now ? due : start_due_batch(file, urgent, checked);
}

int64_t draining_watch_burst(struct file *file)
{
    struct file_set *set = file->set;
    struct burst_watch *watch = &file->draining->watch;
    if (file->state != FILE_OPEN || file->pass == PASS_IDLE ||
        set->batches == batch_task_is_busy(file->batch)) {
        *watch = (struct burst_watch){0};
        return NEVER;
    }
    int64_t now = now_ms();
    uint64_t calls = file->store.board->order + file_logged_call(file);
    if (burst_look(watch, file_staged_bytes(file), calls, now))
        set->meter.way_ms = way_give(&set->way, now);
    return watch->look_ms;
}

void draining_note_early_close(struct file *file, bool defers)
{
    if (file->state != FILE_OPEN)
        drain_pace_after_early_close(&file->draining->pace, defers, now_ms());
}

void draining_retry_now(struct file *file)
{
    file->health.retry_ms = 0;
}

void draining_force(struct file *file, uint64_t ticket)
{
    file->draining->force_ticket = ticket;
}

void draining_begin_stop(struct file *file)
{
    reports_begin_stop(file);
    if (!health_is_stuck(file->health.state))
        file->draining->stop_ticket = tickets_take(&file->drains);
}

bool draining_may_stop(const struct file *file)
{
    return !ticket_waits(&file->drains, file->draining->stop_ticket) &&
           (file->state == FILE_OPEN ? !reports_is_writing(file) : !file_is_busy(file));
}
