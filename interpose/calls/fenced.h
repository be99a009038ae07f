/* Collective calls that MPI may make only once a range has drained. Each takes the handle
 * unlocked, and calls the error handler. */
#pragma once

#include "interpose/file/handle.h"

/* Drains `range` on every node. All ranks get the same class. */
int fenced_drain(struct handle *handle, struct range range);
int fenced_forward(struct handle *handle, enum call call, word *arguments, struct range range);
