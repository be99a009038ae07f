/* One open of a file on this node, from the first attach until its entry is removed, and the set
 * of all such files. Both belong to the loop, which makes no call that could wait for the parallel
 * file system.
 *
 * An event changes a file and then calls file_advance, or file_wake. That takes each module's step
 * (schedule.c), and a step starts what is due on a worker, whose end is the next event. */
#pragma once

#include "common/format/control.h"
#include "daemon/file/batch_task.h"
#include "daemon/file/health.h"
#include "daemon/file/state.h"
#include "daemon/file/tickets.h"
#include "daemon/file/way_rules.h"
#include "daemon/spool/spool.h"

TAILQ_HEAD(file_list, file);
TAILQ_HEAD(waiter_list, waiter);

struct file_set {
    /* The server sets these up. */
    uv_loop_t *loop;
    struct pool pool;
    struct spool spool;
    struct meter meter;
    struct control *control;
    char host[HOST_SIZE];
    int most_files;
    int writers; /* threads for one batch */
    bool paused;
    void *owner;
    void (*before_remove)(void *owner, struct file *file);
    void (*after_advance)(void *owner);

    void (*advance)(struct file *file); /* schedule.c, which stands above all that call it */
    struct file_list list;              /* oldest first */
    struct waiter_list wanting_room;
    int count, kept_count;
    int handles;
    int batches;          /* under way */
    int64_t last_file_ms; /* when a file last had business here */
    int64_t retries;
    struct way way;
};

struct file {
    struct file_set *set;
    TAILQ_ENTRY(file) link;
    uv_timer_t timer;
    enum file_state state; /* changed only by file_move */
    bool closes_early;     /* so its job gains nothing from a drain that is soon done */

    /* Its entry and its logs. */
    struct store store;
    struct progress *progress;
    struct segment_list segments;
    bool keeps_logs;         /* its drained segments stay */
    int64_t adopted_bytes;   /* drained before this daemon started */
    int64_t accounted_bytes; /* staged, and in its job's account */
    int directory;           /* the target's, from a rank; or -1 */

    struct waiter_list waiters;
    struct tickets drains;
    struct batch_task *batch;
    int other_tasks; /* that workers have */

    struct call_watch calls; /* schedule.c keeps it */

    /* draining.c changes these. */
    enum pass_state pass;
    struct health health;
    bool flushed; /* no write of an earlier batch can still be on its way to the target */

    /* Each is private to the module of that name. */
    struct handles *handles;
    struct draining *draining;
    struct reports *reports;
    struct log_flush *log_flush;
    struct owed_flush *owed_flush;
    struct copy *copy; /* NULL unless `recover --to` is under way */
};

struct file *file_find(const struct file_set *set, uint64_t id);
/* Aborts on a move that is not in the table. */
void file_move(struct file *file, enum file_state state);
/* Gives up the logs of a file that is not open. */
void file_discard(struct file *file);

/* Does whatever the file needs next. May remove it. */
void file_advance(struct file *file);
/* The same, on the next turn of the loop. */
void file_wake(struct file *file);
void file_wake_all(struct file_set *set);
/* The same at that time, in place of any earlier wish. Takes NEVER. */
void file_wake_at(struct file *file, int64_t due);

/* Frees the segments that are drained, unless they are kept, and those that will never be used. */
void file_release_segments(struct file *file);

bool file_is_pending(const struct file *file);
/* Whether a worker has a task of it, or is about to get its owed flush. */
bool file_is_busy(const struct file *file);
/* Whether a rank has ended without closing it. */
bool file_was_aborted(const struct file *file);
bool file_has_loss(const struct file *file);
int64_t file_staged_bytes(const struct file *file);
int64_t file_pending_bytes(const struct file *file);
/* The lowest collective call that every rank has logged; 0 on one node, where nobody asks. */
uint64_t file_logged_call(const struct file *file);
/* What is wrong with it, for people. False if nothing is. */
bool file_complaint(const struct file *file, struct error *error);
