#include "daemon/file/batch_task.h"

#include "common/base/invariant.h"
#include "daemon/work/drain.h"
#include "daemon/work/window_stock.h"

#include <stdlib.h>

enum { RATE_LINGERS_MS = 200, RATE_RESTARTS_MS = 2000 };

struct batch_task {
    struct pool *pool;
    void (*done)(void *owner, struct batch_outcome *outcome);
    void *owner;
    struct task task;
    struct drain drain;
    int offered;      /* a rank's descriptor of the target, until the worker may have it; or -1 */
    int64_t ended_ms; /* when a batch last ended */
    int64_t wrote_ms; /* and one that may have changed the target */
    struct rate rate;
};

static void run(struct task *work)
{
    drain_run(&((struct batch_task *)work->owner)->drain);
}

static bool changes_target(const struct drain *drain)
{
    return !drain->copy_to && !drain->check_only;
}

static enum batch_end end_of(const struct drain *drain)
{
    if (!drain->error.code)
        return BATCH_DONE;
    return drain->cleared ? BATCH_CHECKED : drain->cancelled ? BATCH_CANCELLED : BATCH_FAILED;
}

static void ended(struct task *work)
{
    struct batch_task *task = work->owner;
    struct drain *drain = &task->drain;
    task->ended_ms = now_ms();
    if (changes_target(drain))
        task->wrote_ms = task->ended_ms;
    struct batch_outcome outcome = {.end = end_of(drain),
                                    .copy = drain->copy_to != NULL,
                                    .complete = drain->complete,
                                    .flushed = !drain->unflushed.progress,
                                    .bytes = drain->bytes,
                                    .progress = drain->progress,
                                    .error = drain->error};
    drain->progress = NULL;
    drain->copy_to = NULL;
    pool_close(task->pool, work->device, drain->spent);
    drain->spent = -1;
    task->done(task->owner, &outcome);
}

struct batch_task *batch_task_new(struct pool *pool,
                                  void (*done)(void *owner, struct batch_outcome *outcome),
                                  void *owner)
{
    struct batch_task *task = calloc(1, sizeof *task);
    if (!task)
        return NULL;
    task->pool = pool;
    task->done = done;
    task->owner = owner;
    task->task = (struct task){.run = run, .done = ended, .owner = task, .kind = LANE_DRAIN};
    task->offered = task->drain.given = task->drain.spent = -1;
    task->drain.pool = pool;
    task->drain.task = &task->task;
    task->drain.output = OUTPUT_CLOSED;
    return task;
}

void batch_task_offer_target(struct batch_task *task, int *fd)
{
    if (task->offered >= 0)
        return;
    task->offered = *fd;
    *fd = -1;
}

void batch_task_close(struct batch_task *task, uint64_t device)
{
    (void)INVARIANT(!task->task.busy, NULL);
    int *fds[] = {&task->drain.given, &task->offered};
    for (size_t i = 0; i < COUNT_OF(fds); i++) {
        pool_close(task->pool, device, *fds[i]);
        *fds[i] = -1;
    }
    for (int way = 0; way < WRITE_WAYS; way++)
        pool_close(task->pool, device, atomic_exchange(&task->drain.output.fd[way], -1));
    drain_forget(&task->drain);
    window_stock_trim();
}

int batch_task_start(struct batch_task *task, const struct batch_plan *plan)
{
    struct drain *drain = &task->drain;
    (void)INVARIANT(!task->task.busy, NULL);
    /* After the limit was read: a slot that is newer than the copy has only later records. */
    drain->progress = progress_copy(plan->from, board_slots(plan->store->board));
    if (!drain->progress)
        return -1;
    drain->store = plan->store;
    drain->request = plan->request;
    drain->request.window_size = window_size_for(plan->writers);
    drain->copy_to = plan->copy_to;
    drain->directory = plan->directory;
    drain->closed = plan->closed;
    drain->ledger = plan->ledger;
    drain->check_only = plan->check_only;
    if (drain->given < 0) {
        drain->given = task->offered;
        task->offered = -1;
    }
    drain->gives_way = plan->closes_early;
    drain->meter = plan->meter;
    drain->cancelled = false;
    drain->written = 0;
    if (!plan->copy_to && now_ms() - task->ended_ms > RATE_RESTARTS_MS)
        rate_restart(&task->rate, plan->from->drained_bytes);
    task->task.device = plan->store->identity.device;
    task->task.urgent = plan->urgent;
    pool_submit(task->pool, &task->task);
    return 0;
}

void batch_task_cancel(struct batch_task *task)
{
    if (task->task.busy && !task->drain.copy_to)
        task->drain.cancelled = true;
}

void batch_task_hurry(struct batch_task *task)
{
    if (task->task.urgent)
        return;
    task->task.urgent = true;
    pool_dispatch(task->pool);
}

bool batch_task_is_busy(const struct batch_task *task)
{
    return task->task.busy;
}

int64_t batch_task_written(const struct batch_task *task)
{
    return task->task.busy && !task->drain.copy_to ? task->drain.written : 0;
}

bool batch_task_wrote_within(const struct batch_task *task, int64_t span_ms)
{
    return (task->task.busy && changes_target(&task->drain)) || now_ms() - task->wrote_ms < span_ms;
}

int64_t batch_task_rate(struct batch_task *task, int64_t drained_bytes)
{
    bool moving = task->task.busy || now_ms() - task->ended_ms < RATE_LINGERS_MS;
    return moving ? rate_sample(&task->rate, drained_bytes) : 0;
}
