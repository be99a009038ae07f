/* The file that a drain writes, written so that success is proof. For workers only: every call can
 * block. Several may write and flush at once. */
#pragma once

#include "daemon/work/meter.h"
#include "daemon/work/proof.h"
#include "daemon/work/way_trial.h"
#include "daemon/work/write_rules.h"

#include <pthread.h>

enum hole_trust { HOLES_UNTRIED, HOLES_TRUSTED, HOLES_USELESS };

struct output {
    /* The daemon's own opens, or -1. The buffered one comes first, and the others when needed. */
    _Atomic int fd[WRITE_WAYS];
    struct write_rules rules; /* what a file's settings give may be set between batches */
    _Atomic bool refuses_direct;
    _Atomic int64_t began_ms;     /* this batch's first write, or 0 */
    _Atomic int64_t flushed_turn; /* in this batch */
    pthread_mutex_t turn;         /* for a write that the kernel would not run beside another */
    struct way_trial trial;       /* under `turn` */
    _Atomic bool trial_is_over;

    pthread_mutex_t order; /* for the next two */
    pthread_cond_t next_has_moved;
    uint32_t next; /* the window of this batch that may begin */

    pthread_mutex_t lock;         /* for what follows */
    struct expectation *expected; /* of the writes since the last commit */
    size_t expected_count;
    enum hole_trust holes;
    bool settled;      /* no write from before this batch is still on its way */
    struct range hole; /* the last that was seen in this batch */
};

#define OUTPUT_CLOSED                                            \
    ((struct output){.fd = {-1, -1, -1},                         \
                     .turn = PTHREAD_MUTEX_INITIALIZER,          \
                     .order = PTHREAD_MUTEX_INITIALIZER,         \
                     .next_has_moved = PTHREAD_COND_INITIALIZER, \
                     .lock = PTHREAD_MUTEX_INITIALIZER})

/* Opens the file behind the descriptor `known`, which may be O_PATH or one of the output's own.
 * What was open stays so if that fails. */
int output_open(struct output *output, int known, struct error *error);
/* The same for a file that cannot be opened again: it shares `known`, which must be writable. */
int output_borrow(struct output *output, int known, struct error *error);
void output_close(struct output *output);

/* What a write accounts to, and when it gives up. */
struct output_traffic {
    struct meter *meter;
    _Atomic int64_t *written;
    int (*permit)(void *context, struct error *error); /* asked just before each write */
    void *context;
};

/* Writes the window's extents and nothing else. A batch numbers its windows from 0, and may leave
 * none out. */
int output_write(struct output *output, const struct window *window, uint32_t number,
                 const struct output_traffic *traffic, struct error *error);
/* Makes earlier writes durable, provided that no write that runs beside it fails, since that one
 * may have taken its error. It is all the proof that they need unless `expected_count` is set. */
int output_flush(struct output *output, struct error *error);
/* Flushes and checks. After this, all that output_write accepted is durable. */
int output_commit(struct output *output, struct error *error);
/* After a batch has failed: makes the file system give up what it could not write. */
void output_abandon(struct output *output);
/* Ends a batch, however it went. */
void output_forget(struct output *output);
