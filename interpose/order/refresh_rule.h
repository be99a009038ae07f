/* Which cached pages a rank must drop before it reads a file that other nodes write. Pure code. */
#pragma once

#include "common/base/filesystem.h"
#include "interpose/order/pending.h"
#include "interpose/types/stream.h"

/* `map` is NULL if the handle cannot know what the others write. `calls` counts the collective
 * writes so far. `*refreshed` starts at 0, and is this function's memory. A `read` of WHOLE_FILE
 * may be on behalf of other ranks. */
struct range refresh_rule(const struct filesystem *filesystem, const struct pending_map *map,
                          uint64_t calls, uint64_t *refreshed, struct range read);
