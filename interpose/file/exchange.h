/* Moves each byte of a collective write to the node that owns its file domain, and logs it there.
 */
#pragma once

#include "interpose/file/handle.h"
#include "interpose/types/stream.h"

struct exchange;

/* Its memory is bounded, and untouched until it is used. NULL if there is none. */
struct exchange *exchange_new(void);
void exchange_free(struct exchange *exchange);

/* Collective. On return this rank has logged all that was sent to it. */
int exchange_run(struct exchange *exchange, struct handle *handle, struct stream *stream,
                 struct error *error);
