/* The one write path: every form of write that is not handed to MPI ends here. */
#pragma once

#include "interpose/file/handle.h"

int write_independent(struct handle *handle, struct stream *stream,
                      const struct footprint *footprint, struct error *error);

/* Writes the stream to the log if `reason` is REASON_NONE, and else to the file, for which the
 * caller has fenced. */
int write_stream(struct handle *handle, struct stream *stream, enum reason reason,
                 struct error *error);
/* Logs a parcel. What the spool cannot take goes to the file, after a fence on this node. */
int write_to_log(struct handle *handle, const struct parcel *parcel, struct error *error);
