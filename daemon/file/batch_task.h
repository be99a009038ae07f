/* Runs a file's batches on the workers, one at a time. This is the loop's only contact with the
 * worker side of a drain. It owns the descriptors of the target, and knows nothing of the file. */
#pragma once

#include "daemon/work/batch.h"
#include "daemon/work/meter.h"
#include "daemon/work/pool.h"
#include "daemon/work/store.h"

/* What its pointers lead to must last until the batch has ended, but for `from`. */
struct batch_plan {
    const struct store *store;
    struct batch_request request;
    const struct progress *from;
    const char *copy_to; /* write there instead of to the target, or NULL */
    int directory;       /* a rank's descriptor, or -1 */
    int ledger;          /* the same */
    bool check_only;     /* stop short of the first write, once custody is checked */
    bool urgent;
    bool closes_early; /* so its job gains nothing from a drain that is soon done */
    bool closed;       /* so ranks that write are in another file */
    int writers;
    struct meter *meter;
};

enum batch_end {
    BATCH_DONE,
    BATCH_CHECKED, /* it stopped for `check_only`, and custody allows the write */
    BATCH_CANCELLED,
    BATCH_FAILED,
};

struct batch_outcome {
    enum batch_end end;
    bool copy;
    bool complete; /* no record up to the limit is left */
    bool flushed;  /* all that was written is durable, after BATCH_DONE */
    int64_t bytes;
    struct progress *progress; /* the receiver's to free; durable only after BATCH_DONE */
    struct error error;        /* its code is 0 after BATCH_DONE */
};

struct batch_task;

/* `done` runs on the loop after each batch, with the task no longer busy. Release with free(). */
struct batch_task *batch_task_new(struct pool *pool,
                                  void (*done)(void *owner, struct batch_outcome *outcome),
                                  void *owner);
/* Takes a rank's descriptor of the target out of *fd, unless it has an unused one. */
void batch_task_offer_target(struct batch_task *task, int *fd);
/* Closes its descriptors. It must not be busy. */
void batch_task_close(struct batch_task *task, uint64_t device);

/* Fails only for want of memory. */
int batch_task_start(struct batch_task *task, const struct batch_plan *plan);
/* Stops a batch for the target before its next write. A copy goes on. */
void batch_task_cancel(struct batch_task *task);
/* Somebody has begun to wait for the batch. */
void batch_task_hurry(struct batch_task *task);

bool batch_task_is_busy(const struct batch_task *task);
/* What the running batch has written to the target so far. */
int64_t batch_task_written(const struct batch_task *task);
/* Whether a batch may be changing the target, or may have within the last `span_ms`. */
bool batch_task_wrote_within(const struct batch_task *task, int64_t span_ms);
/* Bytes a second, given all that the file has drained; 0 unless batches are running. */
int64_t batch_task_rate(struct batch_task *task, int64_t drained_bytes);
