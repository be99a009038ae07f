/* Making the process's own POSIX calls wait for the files that it has staged. */
#pragma once

#include "interpose/file/pfs_file.h"
#include "interpose/mpi/bridge.h"

/* Waits for the call's files, and makes the call. Returns its result, with errno. */
word guard_call(struct posix_call *call);

/* Call after an open of the file has succeeded, and so has waited for all nodes. */
void guard_lift(const struct pfs_file *file);
/* Call after deleting the file. */
void guard_lift_name(const char *absolute_path);
