/* One open of a file on this node, from the first attach until its entry is removed.
 *
 *   open ──last handle goes──► draining ──nothing pending, ledger told──► gone, or kept
 *                                 │  └─ logs were damaged ──► failed, until the user lets it go
 *                                 └─ trouble: retrying ──► failed or held ──recover──► draining
 *
 * Whoever needs a drain takes a ticket. A pass over the logs serves all tickets taken before it
 * began, and a lasting failure refuses all that are outstanding. */
#pragma once

#include "common/ipc/protocol.h"
#include "daemon/file/batch_task.h"
#include "daemon/server/server.h"
#include "daemon/work/ledger_task.h"
#include "daemon/work/log_sync.h"

enum trouble { TROUBLE_NONE, TROUBLE_RETRYING, TROUBLE_FAILED, TROUBLE_HELD };

struct tickets {
    uint64_t asked, served, refused;
};

static inline bool tickets_outstanding(const struct tickets *tickets)
{
    return tickets->asked > MAX(tickets->served, tickets->refused);
}

/* As many batches as it takes to drain up to `limit`. */
struct pass {
    bool active;
    uint64_t limit;
    uint64_t ticket, call; /* what it serves; 0 if ranks held it back */
};

/* A round is a pass made for the ledger's bell. */
struct bell {
    uint64_t heard, answering, answered;
    uint64_t ticket, rounds;
    int64_t listened_ms;
};

struct file {
    struct server *server;
    TAILQ_ENTRY(file) link;
    struct store store;
    struct progress *progress;
    struct segment_list segments;
    struct connection_list waiters;
    uv_timer_t timer;

    int handles;                     /* slots that are SLOT_OPEN */
    bool connected[ENTRY_MAX_SLOTS]; /* and whose rank has a connection */
    int connections;
    int directory; /* a descriptor from a rank, or -1 */

    bool keep;             /* its drained segments stay */
    bool closes_early;     /* so its job gains nothing from a drain that starts at once */
    bool unreadable;       /* the entry is damaged or too new; the board is a blank stand-in */
    bool finished;         /* the ledger has its last word */
    bool kept;             /* and the entry has moved to the kept folder */
    bool abandoned;        /* the user has given up its logs */
    bool shared;           /* another open writes to the target too, so a close must wait */
    uint64_t force_ticket; /* custody is not checked until this one is served or refused */

    enum trouble trouble;
    struct error error;
    int64_t trouble_ms, retry_ms;

    struct tickets drains, syncs;
    uint64_t stop_ticket; /* taken when the daemon was told to stop */
    struct pass pass;
    int64_t look_ms, pending_ms, seen_activity; /* for the timing of background drains */
    int64_t woke_ms;                            /* when it last went from nothing pending to some */
    uint64_t rested_order;                      /* and the order counter before that */
    int64_t closed_ns;                          /* wall clock of a handle's last close, or 0 */
    bool queued;                                /* it waits for an earlier checkpoint's drain */

    struct bell bell;
    struct ledger_page posted;
    int64_t posted_ms, post_retry_ms, explained_ms;
    int post_failures;
    bool must_post;  /* even if the page says nothing new */
    bool announcing; /* a batch waits until other nodes can see that this one writes */

    char *copy_to; /* `recover --to` is under way */
    struct progress *copy_progress;

    struct task post_task, sync_task;
    struct batch_task *batch;
    struct post post;
    struct log_sync sync;

    int64_t adopted_bytes; /* drained before this daemon started */
};

/* file.c: life and death, and what can be read off the state. */
struct file *file_new(struct server *server, uint64_t id);
void file_enlist(struct file *file);
struct file *file_create(struct server *server, const struct message *request, struct error *error);
struct file *file_find(struct server *server, uint64_t id);
/* Removes the entry and its segments. No task may be busy, and no connection refer to it. */
void file_remove(struct file *file);
void file_keep(struct file *file);
/* Frees the segments that are drained, unless they are kept, and those that will never be used. */
void file_release_segments(struct file *file);

/* Gives out a slot. Returns the entry's descriptor with the slot's lock. */
int file_add_handle(struct file *file, uint32_t *slot, struct error *error);
void file_end_handle(struct file *file, uint32_t slot, enum slot_state state);
/* Ends the handles of dead ranks. Returns whether a live one has no connection. */
bool file_check_ranks(struct file *file);
/* Takes the descriptors that it lacks out of `fds`. */
void file_take_descriptors(struct file *file, struct message_fds *fds);

bool file_is_pending(const struct file *file);
bool file_is_busy(const struct file *file);
bool file_has_loss(const struct file *file);
int64_t file_staged_bytes(const struct file *file);
int64_t file_pending_bytes(const struct file *file);
/* The lowest collective call that every rank has logged; 0 on one node, where nobody asks. */
uint64_t file_logged_call(const struct file *file);
/* What is wrong with it, for people. False if nothing is. */
bool file_complaint(const struct file *file, struct error *error);

/* adopt.c: takes over what an earlier daemon left. */
int adopt_spool(struct server *server, struct error *error);

/* schedule.c: does whatever the file needs next. May remove it. */
void file_advance(struct file *file);
/* The same, on the next turn of the loop. */
void file_wake(struct file *file);
void files_wake(struct server *server);

/* The steps of file_advance. Each returns when it wants to run again, or NEVER. */
#define NEVER INT64_MAX
int64_t passes_step(struct file *file);  /* passes.c */
int64_t reports_step(struct file *file); /* reports.c */
void passes_batch_done(void *owner, struct batch_outcome *outcome);
/* Whether an earlier checkpoint drains first, unless someone waits for this very file. */
bool passes_has_elder(const struct file *file);
/* Whether the ledger would need a page written before this node writes to the target. */
bool reports_must_announce(const struct file *file);
