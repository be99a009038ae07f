/* Reads, and the writes that the library does not do itself: MPI gets them after a fence. */
#pragma once

#include "interpose/calls/access.h"
#include "interpose/file/handle.h"

/* For these two the handle is locked, and the lock is released while MPI works. */

/* Fences, and hands over. A write is counted under `reason`. Returns an error class, or MPI's code.
 */
int hand_over_fenced(struct handle *handle, struct access *access, enum reason reason);
/* Makes the call that has these traits, for which the caller has fenced. */
int hand_over(struct handle *handle, struct access *access, unsigned traits);
/* Leaves the individual pointer where this MPI does after a read that got so many bytes. */
void hand_over_follow_read(struct handle *handle, const struct access *access, int64_t got);

/* Any access through a watched handle, which is not locked. Calls the error handler. */
int hand_over_watched(struct handle *handle, enum call call, word *arguments);
