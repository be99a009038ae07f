/* Waiting on a ledger from inside a job. */
#pragma once

#include "common/ledger/wait.h"
#include "interpose/mpi/team.h"

/* Runs the wait to its end. `what` completes "waiting in ...". `team` is NULL where MPI must not be
 * called. */
enum ledger_outcome await_ledger(struct ledger_wait *wait, const struct team *team,
                                 const char *path, const char *what, struct error *error);
/* Sleeps with the team's lock released: what is waited for may be a collective write that another
 * thread is still in. */
void await_rest(const struct team *team, int64_t milliseconds);
