/* Moves each byte of a collective write to the node that owns its file domain, and logs it there.
 */
#pragma once

#include "interpose/file/mark.h"
#include "interpose/mpi/team.h"
#include "interpose/order/pending.h"
#include "interpose/types/stream.h"

struct exchange;

/* Its memory is bounded, and untouched until it is used. NULL if there is none. */
struct exchange *exchange_new(void);
void exchange_free(struct exchange *exchange);

/* What one exchange borrows. */
struct exchange_call {
    struct team *team;
    const struct pending_map *map; /* for the owners of the domains */
    struct mark *mark;
    int64_t *sent_bytes;
    int (*log)(void *context, const struct parcel *parcel, struct error *error);
    void *context;
};

/* Collective. On return this rank has logged all that was sent to it. */
int exchange_run(struct exchange *exchange, struct exchange_call call, struct stream *stream,
                 struct error *error);
