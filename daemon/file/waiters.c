#include "daemon/file/waiters.h"

#include "daemon/file/log_flush.h"
#include "daemon/file/reports.h"

#include <errno.h>

/* The data is durable by then, so a ledger that cannot be finished delays a close only so long. */
enum { MOST_LEDGER_FAILURES = 6 };

static struct waiter_list *list_of(const struct waiter *waiter)
{
    return waiter->kind == WAIT_ROOM ? &waiter->file->set->wanting_room : &waiter->file->waiters;
}

void waiter_begin(struct waiter *waiter, enum wait_kind kind, struct file *file)
{
    (void)INVARIANT(waiter->kind == WAIT_NONE, NULL);
    waiter->kind = kind;
    waiter->file = file;
    if (kind == WAIT_FENCE || kind == WAIT_SYNC || kind == WAIT_OUTCOME || kind == WAIT_RECOVERY)
        waiter->ticket = tickets_take(&file->drains);
    else if (kind == WAIT_LOG_FLUSH)
        waiter->ticket = tickets_take(log_flush_tickets(file));
    if (kind == WAIT_RECOVERY || kind == WAIT_DISCARD)
        waiter->pending_bytes = file_pending_bytes(file);
    TAILQ_INSERT_TAIL(list_of(waiter), waiter, link);
}

void waiter_end(struct waiter *waiter)
{
    if (waiter->kind != WAIT_NONE)
        TAILQ_REMOVE(list_of(waiter), waiter, link);
    waiter->kind = WAIT_NONE;
    waiter->file = NULL;
}

static void answer_failure(struct waiter *waiter, const struct file *file)
{
    struct error error = {EIO, "the drain failed"};
    file_complaint(file, &error);
    struct short_text pending = text_size(file_pending_bytes(file));
    const char *path = file->store.identity.path, *host = file->set->host;
    char text[PATH_MAX];
    if (file_state_is_discarded(file->state) || file->health.state == HEALTH_GOOD)
        text_format(text, sizeof text, "on %s, %s", host, error.text);
    else if (file->health.state == HEALTH_HELD)
        text_format(text, sizeof text,
                    "%s holds %s of it in its spool, because %s. On that node, choose: spillway "
                    "recover --force %s, spillway recover --to PATH, or spillway discard",
                    host, pending.text, error.text, path);
    else
        text_format(text, sizeof text,
                    "%s on %s; %s is safe in its spool. %s, then run there: spillway recover %s",
                    error.text, host, pending.text,
                    error.code == ENOSPC || error.code == EDQUOT ? "Free space" : "Mend that",
                    path);
    waiter->answer(waiter->owner, error.code, text);
}

static void answer_success(struct waiter *waiter, const struct file *file)
{
    char text[128] = "";
    if (waiter->kind == WAIT_DISCARD)
        text_format(text, sizeof text,
                    file_state_is_kept(file->state)
                        ? "freed its kept logs; nothing is lost"
                        : "gave up %s that had not been drained; the file is incomplete",
                    text_size(waiter->pending_bytes).text);
    else if (waiter->kind == WAIT_RECOVERY)
        text_format(text, sizeof text, "drained %s", text_size(waiter->pending_bytes).text);
    waiter->answer(waiter->owner, 0, text);
}

/* If the node dies now, a restart elsewhere must not go on without what is in its logs. */
static void answer_once_debt_is_known(struct waiter *waiter, struct file *file)
{
    if (!file_is_pending(file) || reports_make_true(file))
        answer_success(waiter, file);
}

static void answer_drain(struct waiter *waiter, struct file *file)
{
    bool discarded = file_state_is_discarded(file->state);
    bool served = waiter->ticket <= file->drains.served && !discarded;
    bool finishing = file->state == FILE_DRAINING && !file_is_pending(file) &&
                     reports_failures(file) < MOST_LEDGER_FAILURES;
    if (waiter->kind != WAIT_FENCE && served && finishing)
        return;
    if (waiter->kind == WAIT_SYNC && served && !file_is_pending(file) && !reports_make_true(file))
        return;
    /* A failure shows in the ledger before any rank acts on it. */
    bool refused = waiter->ticket <= file->drains.refused && !reports_is_writing(file);
    /* An observer may have asked about a later file that has got the inode's number. */
    bool is_moot = waiter->kind == WAIT_FENCE && file->state != FILE_OPEN && file->directory < 0 &&
                   file->health.state == HEALTH_HELD;
    if ((served && !file_has_loss(file)) || (refused && is_moot))
        answer_success(waiter, file);
    else if (served || refused || discarded)
        answer_failure(waiter, file);
}

static void answer(struct waiter *waiter, struct file *file)
{
    const struct error *visit = reports_outcome(file);
    switch (waiter->kind) {
    case WAIT_FENCE:
    case WAIT_SYNC:
    case WAIT_OUTCOME:
    case WAIT_RECOVERY:
        answer_drain(waiter, file);
        break;
    case WAIT_LOG_FLUSH:
        if (health_is_stuck(file->health.state) || file_has_loss(file))
            answer_failure(waiter, file);
        else if (waiter->ticket <= log_flush_tickets(file)->served)
            answer_once_debt_is_known(waiter, file);
        else if (waiter->ticket <= log_flush_tickets(file)->refused)
            waiter->answer(waiter->owner, EIO, "cannot flush the logs");
        else if (file_is_pending(file))
            (void)reports_make_true(file); /* beside the flush */
        break;
    case WAIT_TRUE_PAGE:
        answer_once_debt_is_known(waiter, file);
        break;
    case WAIT_FIRST_PAGE:
        if (reports_has_page(file))
            answer_success(waiter, file);
        else if (visit && reports_failures(file) >= MOST_LEDGER_FAILURES)
            waiter->answer(waiter->owner, visit->code, visit->text);
        break;
    case WAIT_DISCARD:
        if (file_state_is_finished(file->state) && !file_is_busy(file))
            answer_success(waiter, file);
        break;
    default:
        break;
    }
}

void waiters_step(struct file *file)
{
    for (struct waiter *waiter = TAILQ_FIRST(&file->waiters), *next; waiter; waiter = next) {
        next = TAILQ_NEXT(waiter, link);
        answer(waiter, file);
    }
}

void waiters_answer_copy(struct file *file, const struct error *verdict)
{
    for (struct waiter *waiter = TAILQ_FIRST(&file->waiters), *next; waiter; waiter = next) {
        next = TAILQ_NEXT(waiter, link);
        if (waiter->kind == WAIT_COPY)
            waiter->answer(waiter->owner, verdict->code, verdict->text);
    }
}
