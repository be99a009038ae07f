/* Close and MPI_Finalize: where a program learns whether its bytes are safe. Both return an error
 * class, and call no error handler. */
#pragma once

#include "interpose/file/handle.h"

/* Collective, unless the handle is watched. The caller then frees it. */
int close_handle(struct handle *handle);
/* Waits for the files that are still open, and for those that were closed early. */
int close_all(void);
/* Reports what was written to the files that are still open. Waits for nothing. */
void close_at_exit(void);
