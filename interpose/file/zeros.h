/* A collective write of zeros past the end of the file needs only to grow it.
 *
 * HDF5 fills each new chunk so, from one rank. Were those zeros logged, a rank of another node that
 * then writes its part of the chunk would wait for them to drain. */
#pragma once

#include "interpose/file/handle.h"

/* Whether this rank's part of a collective write on several nodes allows it. */
bool zeros_may_skip(const struct handle *handle, const struct stream *stream,
                    const struct footprint *footprint);
/* Collective, once all ranks are in the call and all allow it. Returns 1 if that has done the
 * write, 0 if it is still to do, or -1: the same on all ranks. */
int zeros_skip(struct handle *handle, const struct footprint *footprint, int64_t total_bytes,
               struct error *error);
