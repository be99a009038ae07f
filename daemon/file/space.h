/* How the files share the spool. */
#pragma once

#include "daemon/file/file.h"

/* The size of segment to give a handle that wants so much. */
int64_t space_segment_size(const struct file_set *set, int64_t wanted);
/* That segment of a slot's log, made if need be. It frees kept logs before it fails with ENOSPC. */
struct segment *space_take_segment(struct file *file, uint32_t slot, uint64_t sequence,
                                   int64_t size, struct error *error);
/* Whether a drain of this file would free segments. */
bool space_is_drainable(const struct file *file);
/* Has such files drained, even if the daemon is paused. Returns whether there are any. */
bool space_make_room(struct file_set *set);
