/* The one write path: every form of write that is not handed to MPI ends here. */
#pragma once

#include "interpose/file/fence.h"

/* Logs a parcel. What the spool cannot take goes to the target, after a fence on this node. */
int write_staged(struct handle *handle, const struct parcel *parcel, struct error *error);
/* Writes the stream to the log if `reason` is REASON_NONE, and else to the target, for which the
 * caller has fenced. */
int write_stream(struct handle *handle, struct stream *stream, enum reason reason,
                 struct error *error);

/* Why a write should not be staged on a file whose staging has been stopped, or REASON_NONE. */
enum reason write_stop_reason(enum stop_reason stop, int64_t bytes, int64_t pieces);

int write_independent(struct handle *handle, struct stream *stream,
                      const struct footprint *footprint, struct error *error);
/* Blocking and collective. */
int write_collective(struct handle *handle, struct stream *stream,
                     const struct footprint *footprint, struct error *error);

/* Call before and after the target is changed other than by a drain. */
void write_touch(struct handle *handle);
/* Makes such changes durable. */
int write_flush(struct handle *handle, struct error *error);
/* Records the mtime that they left, so that a drain after this rank's death knows it as ours. */
void write_explain(struct handle *handle);
