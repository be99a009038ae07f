/* The states of a file, and of the pass that drains it, with their legal moves. Pure code.
 *
 *   new ──► open ──► draining ──────► finished ──► kept
 *                       │                │          │          `spillway discard`, or a `recover`
 *                       ▼                ▼          ▼          that gives the logs up
 *                   discarding ─────► discarded   kept_discarded
 *                                        ▲
 *                       unreadable ──────┘
 *
 * A daemon that adopts an entry takes it from new to open, draining, kept or unreadable. A file is
 * removed from any state in which it is finished. A failing drain changes none of this: that is the
 * file's health. */
#pragma once

#include "common/base/invariant.h"

enum file_state {
    FILE_NEW,            /* only while it is being made or adopted */
    FILE_OPEN,           /* it has a handle; only then can another join */
    FILE_DRAINING,       /* closed, or its job is dead */
    FILE_FINISHED,       /* the ledger has this node's last page; stays so if logs were damaged */
    FILE_KEPT,           /* and the entry has moved to the kept folder, with its drained logs */
    FILE_UNREADABLE,     /* the entry is damaged or too new; the board is a blank stand-in */
    FILE_DISCARDING,     /* the user has given up its logs, and the ledger must hear of it */
    FILE_DISCARDED,      /* given up, and finished */
    FILE_KEPT_DISCARDED, /* given up after it was kept, so nothing is lost */
    FILE_REMOVED,        /* its memory is about to be freed */
    FILE_STATE_END
};

extern const struct state_row file_states[FILE_STATE_END];

/* Whether this node has nothing more to write in the ledger. */
bool file_state_is_finished(enum file_state state);
bool file_state_is_kept(enum file_state state);
bool file_state_is_discarded(enum file_state state);
/* What a discard makes of it. The same state if it is discarded already, or cannot be. */
enum file_state file_state_after_discard(enum file_state state);

/* A pass is as many batches as it takes to drain the records up to some limit. Each batch is
 * decided afresh, so all ways lead through PASS_WAITING. */
enum pass_state {
    PASS_IDLE,       /* nothing is pending, and the daemon wants the doorbell */
    PASS_WAITING,    /* until the next batch is due */
    PASS_QUEUED,     /* behind an earlier checkpoint */
    PASS_CHECKING,   /* a batch runs, but only as far as the check of custody */
    PASS_ANNOUNCING, /* until other nodes can see in the ledger that this one writes */
    PASS_WRITING,    /* a batch runs */
    PASS_STATE_END
};

extern const struct state_row pass_states[PASS_STATE_END];
