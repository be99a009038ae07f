/* The calls other than reads and writes. Each takes its MPI arguments, and returns MPI's code with
 * the error handler already called. The handle is not locked. */
#pragma once

#include "interpose/file/handle.h"

/* open.c */
int serve_open(word *arguments);
int serve_delete(word *arguments);

/* close.c */
int serve_sync(struct handle *handle, word *arguments);
int serve_close(struct handle *handle, word *arguments);
int serve_finalize(void);

/* state.c */
/* Fences `range` and forwards a collective call. */
int serve_watched(struct handle *handle, enum call call, word *arguments, struct range range);
int serve_set_view(struct handle *handle, word *arguments);
int serve_seek(struct handle *handle, word *arguments);
int serve_seek_shared(struct handle *handle, word *arguments);
int serve_get_position(struct handle *handle, word *arguments);
int serve_get_size(struct handle *handle, word *arguments);
int serve_set_size(struct handle *handle, word *arguments);
int serve_preallocate(struct handle *handle, word *arguments);
int serve_set_atomicity(struct handle *handle, word *arguments);
int serve_set_info(struct handle *handle, word *arguments);
int serve_get_info(struct handle *handle, word *arguments);
