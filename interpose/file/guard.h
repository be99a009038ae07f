/* Making the process's own POSIX calls wait for the files that it has staged. */
#pragma once

#include "common/ledger/plan_rules.h"
#include "interpose/file/pfs_file.h"
#include "interpose/mpi/bridge.h"

/* Waits for the call's files, and makes the call. Returns its result, with errno. */
word guard_call(struct posix_call *call);

/* For MPI_File_delete under rename = defer: queues it, or waits for the files that it must come
 * after. `refused` is set if the drain of one has failed. */
enum deferral guard_deletion(const char *path, bool *refused);

/* Call after an open of the file has succeeded, and so has waited for all nodes. */
void guard_lift(const struct pfs_file *file);
/* Call after deleting the file. */
void guard_lift_name(const char *absolute_path);
