#include "daemon/work/pool.h"

#include <stdlib.h>
#include <unistd.h>

enum { OTHER_LANE_LIMIT = 2 };

static void *work(void *argument)
{
    struct pool *pool = argument;
    pthread_mutex_lock(&pool->lock);
    for (;;) {
        struct task *task = TAILQ_FIRST(&pool->ready);
        if (!task) {
            pthread_cond_wait(&pool->work, &pool->lock);
            continue;
        }
        TAILQ_REMOVE(&pool->ready, task, link);
        pthread_mutex_unlock(&pool->lock);
        task->run(task);
        pthread_mutex_lock(&pool->lock);
        TAILQ_INSERT_TAIL(&pool->finished, task, link);
        uv_async_send(&pool->finished_signal);
    }
    return NULL;
}

static bool add_worker(struct pool *pool)
{
    pthread_t thread;
    if (pool->workers == POOL_MAX_WORKERS || pthread_create(&thread, NULL, work, pool) != 0)
        return false;
    pthread_detach(thread);
    pool->workers++;
    return true;
}

/* An urgent drain may take one place more, so that it need not wait for a background batch. */
static bool lane_has_room(const struct pool *pool, const struct task *task)
{
    int room = task->kind == LANE_DRAIN ? pool->drain_limit : OTHER_LANE_LIMIT;
    bool only_background = true;
    for (int i = 0; i < pool->running_count; i++) {
        const struct task *other = pool->running[i];
        if (other->kind == task->kind && other->device == task->device) {
            room--;
            only_background &= !other->urgent;
        }
    }
    return room > 0 || (room == 0 && task->urgent && only_background);
}

static void dispatch(struct pool *pool, bool urgent)
{
    for (struct task *task = TAILQ_FIRST(&pool->waiting), *next; task; task = next) {
        next = TAILQ_NEXT(task, link);
        if (task->urgent != urgent || !lane_has_room(pool, task))
            continue;
        if (pool->running_count == pool->workers && !add_worker(pool))
            return;
        TAILQ_REMOVE(&pool->waiting, task, link);
        pool->running[pool->running_count++] = task;
        pthread_mutex_lock(&pool->lock);
        TAILQ_INSERT_TAIL(&pool->ready, task, link);
        pthread_mutex_unlock(&pool->lock);
        pthread_cond_signal(&pool->work);
    }
}

void pool_dispatch(struct pool *pool)
{
    dispatch(pool, true);
    dispatch(pool, false);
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
        for (int i = 0; i < pool->running_count; i++)
            if (pool->running[i] == task)
                pool->running[i] = pool->running[--pool->running_count];
        task->busy = false;
        task->done(task);
    }
    pool_dispatch(pool);
}

int pool_init(struct pool *pool, uv_loop_t *loop, int drain_limit)
{
    *pool = (struct pool){.drain_limit = drain_limit,
                          .lock = PTHREAD_MUTEX_INITIALIZER,
                          .work = PTHREAD_COND_INITIALIZER};
    TAILQ_INIT(&pool->waiting);
    TAILQ_INIT(&pool->ready);
    TAILQ_INIT(&pool->finished);
    pool->finished_signal.data = pool;
    return uv_async_init(loop, &pool->finished_signal, on_finished) == 0 && add_worker(pool) ? 0
                                                                                             : -1;
}

void pool_submit(struct pool *pool, struct task *task)
{
    task->busy = true;
    TAILQ_INSERT_TAIL(&pool->waiting, task, link);
    if (lane_has_room(pool, task))
        pool_dispatch(pool);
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
