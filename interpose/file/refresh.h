/* Making this node's mount see what other nodes have written. */
#pragma once

#include "interpose/file/handle.h"

/* After a fence, and before MPI may read `range`: WHOLE_FILE if it may read for other ranks. */
int refresh_before_read(struct handle *handle, struct range range, struct error *error);
/* Whether that would first drain this node, for a read that ends there. */
bool refresh_would_drain(const struct handle *handle, int64_t end);
/* A number that changes whenever other nodes may have had bytes drained, or REFRESH_ALWAYS. */
#define REFRESH_ALWAYS UINT64_MAX
uint64_t refresh_news(const struct handle *handle);
/* The part of refresh_before_read that leaves the size alone. */
void refresh_pages(struct handle *handle, struct range range);

/* `waited`: for an earlier open. Collective. */
void refresh_after_open(struct handle *handle, bool waited);
/* What other nodes and opens have synced must be visible from here on. Collective. */
void refresh_after_sync(struct handle *handle, bool global);
/* For a close that has waited for all nodes. */
void refresh_after_close(const struct handle *handle);
