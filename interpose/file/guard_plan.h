/* The guards' part in deferred renames and deletions: queueing them, and hiding that they wait. */
#pragma once

#include "common/ledger/plan_rules.h"
#include "interpose/mpi/bridge.h"

/* Queues a rename, or with a NULL `from` a deletion, behind the last file that this process has
 * closed early in that directory. It first waits for the others there. */
enum deferral guard_plan_defer(const struct posix_file *from, const struct posix_file *to);

/* Waits for any plan that concerns the path, if it leads to a directory in which this process has
 * closed a file early. False if the call must fail. */
bool guard_plan_await(const struct posix_file *file);

/* Has this node look afresh at the names that a path ends in: all of them, or those in such a
 * directory. */
void guard_plan_refresh(const char *path, bool all);
/* The same for one name. False if it has shown that the name is not a link's. */
bool guard_plan_refresh_name(int directory, const char *name, bool surely);
