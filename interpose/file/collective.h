/* Collective writes to a file that is open on several nodes. The rule is that a pending byte lives
 * on one node, so daemons can drain in any order. */
#pragma once

#include "interpose/file/fence.h"

/* Pieces this long are logged where they are. Shorter ones go to the owners of their domains. */
enum { SPREAD_LARGE_PIECE = 1024 * 1024 };

/* Sets up the pending map and the buffers. False if out of memory. */
bool spread_init(struct handle *handle);
void spread_free(struct handle *handle);

int spread_write(struct handle *handle, struct stream *stream, const struct footprint *footprint,
                 struct error *error);
