/* Long waits: they keep MPI's progress going, and tell the user what they wait for. */
#pragma once

#include "interpose/file/handle.h"

/* `what` completes "waiting in ...". In a wait of the whole team, rank 0 speaks for all nodes. */
void waiting_begin(struct handle *handle, const char *what, bool together);
void waiting_end(struct handle *handle);

/* The ticks of a team and of a client. `context` is the handle. */
void waiting_tick(void *context);
void waiting_tick_client(void *context, const struct message *progress);

/* Tells of a wait, if that is due. `slowest` may be NULL for this node. */
void waiting_tell(struct waiting *waiting, const char *path, int64_t pending, const char *slowest);

/* Runs a wait on a ledger to its end. `team` may be NULL where MPI must not be called. */
enum ledger_outcome waiting_on_ledger(struct ledger_wait *wait, const struct team *team,
                                      const char *path, const char *what, struct error *error);
