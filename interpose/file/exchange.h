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
    bool one_domain;
    /* Then, on its owner: a count that the node's ranks share, and its value when they have added
     * all the bytes that other nodes send. */
    _Atomic uint64_t *arrived;
    uint64_t awaited;
};

/* Collective. On return its own bytes are logged somewhere, and so is all that was sent to it. */
int exchange_run(struct exchange *exchange, struct exchange_call call, struct stream *stream,
                 struct error *error);
