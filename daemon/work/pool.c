/* A worker takes the first task whose lane has room, urgent ones first, or else one step of a
 * shared job. Whoever makes work available wakes or starts one worker, which does the same if it
 * leaves some. If no thread can be started, the work waits for a worker that exists. */
#include "daemon/work/pool.h"

#include <stdlib.h>
#include <unistd.h>

enum { OTHER_LANE_LIMIT = 2, MOST_WORKERS = 512 };

/* Both live on a worker's stack. */
struct shared_job {
    const struct task *task;
    bool (*step)(void *context, bool spare);
    void *context;
    int wanted, stepping; /* spare workers */
    TAILQ_ENTRY(shared_job) link;
};

struct assignment {
    const struct task *task;
    bool spare;
    LIST_ENTRY(assignment) link;
};

/* Spare workers keep no task waiting, since they leave after one step. An urgent drain may take one
 * place more, so that it need not wait for a background batch. */
static bool lane_has_room(const struct pool *pool, const struct task *task, bool spare)
{
    int room = task->kind == LANE_DRAIN ? pool->drain_limit : OTHER_LANE_LIMIT;
    bool only_background = true;
    const struct assignment *other;
    LIST_FOREACH(other, &pool->assigned, link) {
        if (other->task->kind == task->kind && other->task->device == task->device &&
            (spare || !other->spare)) {
            room--;
            only_background &= !other->task->urgent;
        }
    }
    return room > 0 || (room == 0 && !spare && task->urgent && only_background);
}

static struct task *next_task(const struct pool *pool)
{
    struct task *task, *background = NULL;
    TAILQ_FOREACH(task, &pool->waiting, link) {
        if ((background && !task->urgent) || !lane_has_room(pool, task, false))
            continue;
        if (task->urgent)
            return task;
        background = task;
    }
    return background;
}

static struct shared_job *next_job(const struct pool *pool)
{
    struct shared_job *job;
    TAILQ_FOREACH(job, &pool->shared, link)
        if (job->stepping < job->wanted && lane_has_room(pool, job->task, true))
            return job;
    return NULL;
}

static void *work(void *argument);

static void wake_worker(struct pool *pool)
{
    pthread_t thread;
    if (pool->sleeping > 0) {
        pool->sleeping--;
        sem_post(&pool->work);
    } else if (pool->idle == 0 && pool->workers < MOST_WORKERS &&
               pthread_create(&thread, NULL, work, pool) == 0) {
        pthread_detach(thread);
        pool->workers++;
        pool->idle++;
    }
}

static void dispatch(struct pool *pool)
{
    if (next_task(pool) || next_job(pool))
        wake_worker(pool);
}

/* Takes a place in the lane, and lets go of the lock until `end`. */
static void begin(struct pool *pool, struct assignment *assignment)
{
    LIST_INSERT_HEAD(&pool->assigned, assignment, link);
    pool->idle--;
    dispatch(pool);
    pthread_mutex_unlock(&pool->lock);
}

static void end(struct pool *pool, struct assignment *assignment)
{
    pthread_mutex_lock(&pool->lock);
    LIST_REMOVE(assignment, link);
    pool->idle++;
}

static void run_task(struct pool *pool, struct task *task)
{
    struct assignment assignment = {.task = task};
    TAILQ_REMOVE(&pool->waiting, task, link);
    begin(pool, &assignment);
    task->run(task);
    end(pool, &assignment);
    TAILQ_INSERT_TAIL(&pool->finished, task, link);
    uv_async_send(&pool->finished_signal);
}

static void run_step(struct pool *pool, struct shared_job *job)
{
    struct assignment assignment = {.task = job->task, .spare = true};
    job->stepping++;
    begin(pool, &assignment);
    bool more = job->step(job->context, true);
    end(pool, &assignment);
    if (!more)
        job->wanted = 0;
    if (--job->stepping == 0)
        pthread_cond_broadcast(&pool->step_ended);
}

/* Not on a condition variable: before glibc 2.41 a signal can be lost, and a later one then hang.
 */
static void sleep_until_woken(struct pool *pool)
{
    pool->sleeping++;
    pthread_mutex_unlock(&pool->lock);
    while (sem_wait(&pool->work) < 0)
        continue;
    pthread_mutex_lock(&pool->lock);
}

static void *work(void *argument)
{
    struct pool *pool = argument;
    pthread_mutex_lock(&pool->lock);
    for (;;) {
        struct task *task = next_task(pool);
        struct shared_job *job = task ? NULL : next_job(pool);
        if (task)
            run_task(pool, task);
        else if (job)
            run_step(pool, job);
        else
            sleep_until_woken(pool);
    }
    return NULL;
}

void pool_share(struct pool *pool, const struct task *task, int spares,
                bool (*step)(void *context, bool spare), void *context)
{
    struct shared_job job = {.task = task, .step = step, .context = context, .wanted = spares};
    pthread_mutex_lock(&pool->lock);
    TAILQ_INSERT_TAIL(&pool->shared, &job, link);
    if (spares > 0)
        dispatch(pool);
    pthread_mutex_unlock(&pool->lock);
    while (step(context, false))
        continue;
    pthread_mutex_lock(&pool->lock);
    TAILQ_REMOVE(&pool->shared, &job, link);
    while (job.stepping > 0)
        pthread_cond_wait(&pool->step_ended, &pool->lock);
    pthread_mutex_unlock(&pool->lock);
}

void pool_dispatch(struct pool *pool)
{
    pthread_mutex_lock(&pool->lock);
    dispatch(pool);
    pthread_mutex_unlock(&pool->lock);
}

static void on_finished(uv_async_t *signal)
{
    struct pool *pool = signal->data;
    for (;;) {
        pthread_mutex_lock(&pool->lock);
        struct task *task = TAILQ_FIRST(&pool->finished);
        if (task)
            TAILQ_REMOVE(&pool->finished, task, link);
        pthread_mutex_unlock(&pool->lock);
        if (!task)
            break;
        task->busy = false;
        task->done(task);
    }
}

int pool_init(struct pool *pool, uv_loop_t *loop, int drain_limit)
{
    *pool = (struct pool){.drain_limit = drain_limit,
                          .lock = PTHREAD_MUTEX_INITIALIZER,
                          .step_ended = PTHREAD_COND_INITIALIZER};
    TAILQ_INIT(&pool->waiting);
    TAILQ_INIT(&pool->finished);
    TAILQ_INIT(&pool->shared);
    pool->finished_signal.data = pool;
    if (sem_init(&pool->work, 0, 0) < 0 ||
        uv_async_init(loop, &pool->finished_signal, on_finished) != 0)
        return -1;
    pthread_mutex_lock(&pool->lock);
    wake_worker(pool);
    pthread_mutex_unlock(&pool->lock);
    return pool->workers > 0 ? 0 : -1;
}

void pool_submit(struct pool *pool, struct task *task)
{
    task->busy = true;
    pthread_mutex_lock(&pool->lock);
    TAILQ_INSERT_TAIL(&pool->waiting, task, link);
    if (lane_has_room(pool, task, false))
        wake_worker(pool);
    pthread_mutex_unlock(&pool->lock);
}

struct closing {
    struct task task;
    int fd;
};

static void run_close(struct task *task)
{
    close(((struct closing *)task)->fd);
}

static void free_task(struct task *task)
{
    free(task);
}

void pool_close(struct pool *pool, uint64_t device, int fd)
{
    if (fd < 0)
        return;
    struct closing *closing = malloc(sizeof *closing);
    if (!closing) {
        close(fd);
        return;
    }
    *closing = (struct closing){
        {.run = run_close, .done = free_task, .kind = LANE_CLOSE, .device = device}, fd};
    pool_submit(pool, &closing->task);
}
