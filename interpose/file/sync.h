/* Making a staged or direct handle's bytes safe while it stays open. Both return an error class. */
#pragma once

#include "interpose/file/handle.h"

/* Collective; all ranks get one verdict. `*code` is that of MPI's own sync, if that was needed. */
int sync_together(struct handle *handle, int *code);
/* For a file that is still open at MPI_Finalize. Takes a watched handle too. */
int sync_alone(struct handle *handle);
