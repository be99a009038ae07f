/* A file's size, with what is pending counted in. */
#pragma once

#include "interpose/file/handle.h"

/* The size that the file will have; for a watched handle, only what MPI's own answer may miss.
 * Waits for no drain. Returns an MPI error class. */
int size_with_pending(struct handle *handle, MPI_Offset *size);
