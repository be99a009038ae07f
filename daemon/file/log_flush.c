#include "daemon/file/log_flush.h"

#include "common/base/say.h"
#include "daemon/work/flush_task.h"

#include <stdlib.h>

/* The pages of a plan may go to the same disk, and the job waits for those. */
enum { PLANNING_MS = 30 };

struct log_flush {
    struct tickets tickets;
    uint64_t serving; /* the ticket of the task */
    int64_t seal_ms;  /* no seal begins before this */
    struct task task;
    struct flush_task work;
};

struct log_flush *log_flush_new(void)
{
    return calloc(1, sizeof(struct log_flush));
}

struct tickets *log_flush_tickets(const struct file *file)
{
    return &file->log_flush->tickets;
}

static void run_flush(struct task *task)
{
    flush_task_run(&((struct file *)task->owner)->log_flush->work);
}

static void flush_done(struct task *task)
{
    struct file *file = task->owner;
    struct log_flush *flush = file->log_flush;
    file->other_tasks--;
    free(flush->work.segments);
    if (flush->work.error.code) {
        say(SAY_WARN, "%s: %s", file->store.identity.path, flush->work.error.text);
        flush->tickets.refused = flush->serving;
        struct segment *segment;
        TAILQ_FOREACH(segment, &file->segments, link)
            segment->durable = false;
    } else {
        flush->tickets.served = flush->serving;
    }
    file_advance(file);
}

/* Logs that no rank waits for are flushed unasked: nobody would learn of their loss. */
static bool should_seal(const struct file *file)
{
    return file->state == FILE_DRAINING && !file->store.board->sealed &&
           !file->log_flush->work.seal && TAILQ_EMPTY(&file->waiters) && file_is_pending(file) &&
           !(file->progress->flags & PROGRESS_CUT) && !file->store.board->direct_flush;
}

static void start_flush(struct file *file, bool seal)
{
    struct log_flush *flush = file->log_flush;
    size_t room = 1;
    struct segment *segment;
    TAILQ_FOREACH(segment, &file->segments, link)
        room++;
    const struct spool *spool = &file->set->spool;
    struct flush_task *work = &flush->work;
    *work = (struct flush_task){.folder = spool->folder,
                                .files = spool->files,
                                .logs = spool->logs,
                                .store = &file->store,
                                .segments = malloc(room * sizeof *work->segments),
                                .seal = seal};
    flush->serving = flush->tickets.asked;
    if (!work->segments) {
        flush->tickets.refused = flush->serving;
        return;
    }
    TAILQ_FOREACH(segment, &file->segments, link) {
        if (!segment->durable)
            work->segments[work->count++] = segment->id;
        uint64_t tail = file->store.board->slot[segment->id.slot].tail;
        segment->durable = segment->id.sequence < log_sequence(tail);
    }
    flush->task =
        (struct task){.run = run_flush, .done = flush_done, .owner = file, .kind = LANE_SPOOL};
    file->other_tasks++;
    pool_submit(&file->set->pool, &flush->task);
}

int64_t log_flush_step(struct file *file)
{
    const struct log_flush *flush = file->log_flush;
    if (flush->task.busy)
        return NEVER;
    bool seal = should_seal(file);
    if (tickets_outstanding(&flush->tickets) || (seal && now_ms() >= flush->seal_ms))
        start_flush(file, seal);
    else if (seal)
        return flush->seal_ms;
    return NEVER;
}

void log_flush_await_plan(struct file *file)
{
    file->log_flush->seal_ms = now_ms() + PLANNING_MS;
}
