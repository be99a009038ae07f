/* Decides what a file needs next. Every event ends here, and nothing else sets a file's timer, so a
 * file with nothing due causes no wake-up. */
#include "daemon/file/file.h"
#include "daemon/server/backpressure.h"
#include "daemon/server/connection.h"

#include <errno.h>
#include <stdlib.h>

enum { STRAY_POLL_MS = 50, MOST_KEPT_FILES = 256 };

static void run_sync(struct task *task)
{
    log_sync_run(&((struct file *)task->owner)->sync);
}

static void sync_done(struct task *task)
{
    struct file *file = task->owner;
    free(file->sync.segments);
    if (file->sync.error.code) {
        say(SAY_WARN, "%s: %s", file->store.identity.path, file->sync.error.text);
        file->syncs.refused = file->sync.ticket;
        struct segment *segment;
        TAILQ_FOREACH(segment, &file->segments, link)
            segment->durable = false;
    } else {
        file->syncs.served = file->sync.ticket;
    }
    file_advance(file);
}

/* Logs that no rank waits for are flushed unasked: nobody would learn of their loss. */
static bool should_seal(const struct file *file)
{
    return file->handles == 0 && !file->store.board->sealed && !file->sync.seal &&
           TAILQ_EMPTY(&file->waiters) && file_is_pending(file) && !file->unreadable &&
           !file->abandoned && !(file->progress->flags & PROGRESS_CUT);
}

static void sync_step(struct file *file)
{
    if (file->sync_task.busy)
        return;
    bool seal = should_seal(file);
    if (!seal && !tickets_outstanding(&file->syncs))
        return;
    size_t room = 1;
    struct segment *segment;
    TAILQ_FOREACH(segment, &file->segments, link)
        room++;
    struct log_sync *sync = &file->sync;
    *sync = (struct log_sync){.spool = &file->server->spool,
                              .store = &file->store,
                              .segments = malloc(room * sizeof *sync->segments),
                              .seal = seal,
                              .ticket = file->syncs.asked};
    if (!sync->segments) {
        error_set(&sync->error, ENOMEM, "the daemon is out of memory");
        file->syncs.refused = sync->ticket;
        return;
    }
    TAILQ_FOREACH(segment, &file->segments, link) {
        if (!segment->durable)
            sync->segments[sync->count++] = segment->id;
        uint64_t tail = file->store.board->slot[segment->id.slot].tail;
        segment->durable = segment->id.sequence < log_sequence(tail);
    }
    file->sync_task.run = run_sync;
    file->sync_task.done = sync_done;
    pool_submit(&file->server->pool, &file->sync_task);
}

/* Returns whether the file is gone. */
static bool retire(struct file *file)
{
    if (!file->finished || file_is_busy(file) || file->copy_to || file->connections > 0)
        return false;
    if (!file->abandoned && (file->kept || file_has_loss(file)))
        return false;
    if (!file->abandoned && file->keep && !TAILQ_EMPTY(&file->segments) &&
        file->server->kept_count < MOST_KEPT_FILES)
        file_keep(file);
    else
        file_remove(file);
    return true;
}

static void on_timer(uv_timer_t *timer)
{
    file_advance(timer->data);
}

void file_advance(struct file *file)
{
    struct server *server = file->server;
    int64_t due = file_check_ranks(file) ? now_ms() + STRAY_POLL_MS : NEVER;
    int64_t pass_due = passes_step(file), report_due = reports_step(file);
    due = MIN(due, MIN(pass_due, report_due));
    waiters_answer(file);
    sync_step(file);
    uv_timer_stop(&file->timer);
    if (!retire(file) && due != NEVER) {
        uv_update_time(&server->loop);
        uv_timer_start(&file->timer, on_timer, (uint64_t)MAX(due - now_ms(), 1), 0);
    }
    room_review(server);
    server_review(server);
}

void files_wake(struct server *server)
{
    struct file *file;
    TAILQ_FOREACH(file, &server->files, link)
        file_wake(file);
}

void file_wake(struct file *file)
{
    uv_timer_start(&file->timer, on_timer, 0, 0);
}
