/* Reads through a staged handle that take pending bytes from the node's logs. */
#pragma once

#include "interpose/file/handle.h"

/* Whether a read should be made here, because MPI could make it only after this node has drained.
 */
bool read_meets_logs(struct handle *handle, const struct footprint *footprint);
/* The same for a blocking collective read, which then becomes independent ones. Collective. */
bool read_together_meets_logs(struct handle *handle, const struct footprint *footprint);

enum read_outcome { READ_FAILED = -1, READ_DONE, READ_LEFT_TO_MPI };

/* Reads the stream, whose view ascends. It waits only for what other nodes hold of it. `*bytes`
 * becomes less than the stream's at the end of the file. */
enum read_outcome read_stream(struct handle *handle, struct stream *stream,
                              const struct footprint *footprint, int64_t *bytes,
                              struct error *error);
