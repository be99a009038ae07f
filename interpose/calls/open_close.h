/* Open, sync, close and MPI_Finalize. */
#pragma once

#include "interpose/file/handle.h"

int serve_open(word *arguments);
int serve_sync(struct handle *handle, word *arguments);
int serve_close(struct handle *handle, word *arguments);
int serve_finalize(void);
