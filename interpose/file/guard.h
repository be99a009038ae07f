/* Making the process's own POSIX calls wait for a file that it closed early. */
#pragma once

#include "interpose/file/pfs_file.h"
#include "interpose/mpi/bridge.h"

guard_function guard_call;

/* Call after an open of the file has succeeded, and so has waited for all nodes. */
void guard_lift(const struct pfs_file *file);
/* Call after deleting the file. */
void guard_lift_name(const char *absolute_path);
