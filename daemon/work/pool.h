/* The workers. Tasks share them by lanes, each with a limit of its own, so that a stalled mount
 * ties up only its own share. All functions belong to the loop. */
#pragma once

#include "common/base/base.h"

#include <pthread.h>
#include <sys/queue.h>
#include <uv.h>

enum lane_kind { LANE_DRAIN, LANE_LEDGER, LANE_CLOSE, LANE_SPOOL };

struct task {
    void (*run)(struct task *task);  /* on a worker */
    void (*done)(struct task *task); /* on the loop; may free the task */
    void *owner;
    enum lane_kind kind;
    uint64_t device;
    bool urgent; /* goes first; may be raised while the task waits */
    bool busy;   /* from pool_submit until just before `done` */
    TAILQ_ENTRY(task) link;
};

TAILQ_HEAD(task_list, task);

enum { POOL_MAX_WORKERS = 128 };

struct pool {
    int drain_limit;
    struct task_list waiting;
    struct task *running[POOL_MAX_WORKERS];
    int running_count, workers;
    uv_async_t finished_signal;

    pthread_mutex_t lock; /* for what follows */
    pthread_cond_t work;
    struct task_list ready, finished;
};

int pool_init(struct pool *pool, uv_loop_t *loop, int drain_limit);
void pool_submit(struct pool *pool, struct task *task);
/* Starts whatever may run now. Needed only after raising `urgent` or the limit. */
void pool_dispatch(struct pool *pool);
/* Closes a descriptor on a worker, since a close waits for the file's server. Takes -1. */
void pool_close(struct pool *pool, uint64_t device, int fd);
