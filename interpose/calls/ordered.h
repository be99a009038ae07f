/* Accesses in rank order at the shared pointer. */
#pragma once

#include "interpose/calls/access.h"
#include "interpose/file/handle.h"

/* Turns a measured access into a collective one at an explicit offset, and moves the shared pointer
 * past all ranks' bytes. Where only MPI can tell the offsets, it changes nothing, on any rank.
 * Collective. The handle is locked. */
void ordered_place(struct handle *handle, struct access *access);
