/* A write over another node's leased bytes that does not wait for their drain: the bidder's side of
 * common/ledger/leases.h. */
#pragma once

#include "interpose/file/handle.h"

enum bid_outcome {
    BID_NOT_MADE,
    BID_WON,  /* the write is in the log, under a lease */
    BID_LOST, /* some of it may be in the log, with no lease. It must be written again */
};

/* Leaves the stream as it is. */
enum bid_outcome bid_write(struct handle *handle, const struct stream *stream,
                           const struct footprint *footprint);
/* After a lost bid whose write has then failed: drains its bytes, or fails the file's close. */
void bid_clean_up(struct handle *handle, struct range range);
