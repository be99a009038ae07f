/* Making this node's mount see what other nodes have written. */
#pragma once

#include "interpose/file/handle.h"

/* After a fence: lets the mount learn that other nodes have made the file reach `end`. */
int refresh_size(struct handle *handle, int64_t end, struct error *error);
/* From a sync on, what other nodes and opens have synced must be visible. Collective. */
void refresh_after_sync(struct handle *handle);
