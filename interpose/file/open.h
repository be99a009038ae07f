/* Taking charge of a file that MPI has just opened. */
#pragma once

#include "interpose/file/handle.h"

/* Leaves the handle staged, direct or watched. Collective; all ranks get the same failure. */
int open_handle(struct handle *handle, const char *name, MPI_Info info, struct error *failure);
