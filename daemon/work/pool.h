/* The workers: the daemon's only threads beside the loop. Tasks share them by lanes, each with a
 * limit of its own, so that a stalled mount ties up only its own share. All functions but
 * pool_share belong to the loop. */
#pragma once

#include "common/base/base.h"

#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <sys/queue.h>
#include <uv.h>

enum lane_kind { LANE_DRAIN, LANE_LEDGER, LANE_CLOSE, LANE_SPOOL };

struct task {
    void (*run)(struct task *task);  /* on a worker */
    void (*done)(struct task *task); /* on the loop; may free the task */
    void *owner;
    enum lane_kind kind;
    uint64_t device;
    _Atomic bool urgent; /* goes first; may be raised while the task waits */
    bool busy;           /* from pool_submit until just before `done` */
    TAILQ_ENTRY(task) link;
};

TAILQ_HEAD(task_list, task);

struct pool {
    _Atomic int drain_limit;
    uv_async_t finished_signal;

    pthread_mutex_t lock; /* for what follows */
    sem_t work;
    int sleeping; /* idle workers that nobody has yet woken */
    pthread_cond_t step_ended;
    struct task_list waiting, finished;
    TAILQ_HEAD(, shared_job) shared;
    LIST_HEAD(, assignment) assigned;
    int workers, idle;
};

int pool_init(struct pool *pool, uv_loop_t *loop, int drain_limit);
void pool_submit(struct pool *pool, struct task *task);
/* Starts whatever may run now. Needed only after raising `urgent` or the limit. */
void pool_dispatch(struct pool *pool);
/* Closes a descriptor on a worker, since a close waits for the file's server. Takes -1. */
void pool_close(struct pool *pool, uint64_t device, int fd);

/* For the worker that runs `task`: calls `step` until it returns false. Meanwhile up to `spares`
 * workers that the lane has no task for call it too, with `spare` set, until any call returns
 * false. Returns when all calls have. */
void pool_share(struct pool *pool, const struct task *task, int spares,
                bool (*step)(void *context, bool spare), void *context);
