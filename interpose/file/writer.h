/* Appends records to a handle's log. */
#pragma once

#include "interpose/file/link.h"
#include "interpose/types/stream.h"

/* How far into a parcel a writer has come. */
struct parcel_cursor {
    int run;
    int64_t into; /* bytes of that run */
    const char *bytes;
};

/* Logs the rest of the parcel. On failure the cursor shows what is left, which is not in the log.
 */
int writer_append(struct handle *handle, const struct parcel *parcel, struct parcel_cursor *cursor,
                  struct error *error);
/* Ends the segment at the tail, so that all of the log can be drained and freed. */
void writer_seal(struct handle *handle);
void writer_close(struct handle *handle);
