/* Accesses at the shared pointer. */
#pragma once

#include "interpose/calls/access.h"
#include "interpose/file/handle.h"

/* Turns a measured access into a collective one at an explicit offset, and moves the shared pointer
 * past all ranks' bytes. Where only MPI can tell the offsets, it changes nothing, on any rank.
 * Collective. The handle is locked. */
void ordered_place(struct handle *handle, struct access *access);

/* If an unpacked access is one rank's at the shared pointer, and MPI's is behind, makes it one at
 * an explicit offset. Once it is measured, ordered_claim gives it that offset. */
void ordered_unshare(const struct handle *handle, struct access *access);
/* The handle is locked. */
void ordered_claim(struct handle *handle, struct access *access);

/* Brings MPI's pointer up to date, and returns MPI's code. Collective. The handle is unlocked. */
int ordered_catch_up(struct handle *handle);

int serve_get_position_shared(struct handle *handle, word *arguments);
