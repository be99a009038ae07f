/* The waits that a fence is made of. None needs another rank to call anything. */
#pragma once

#include "interpose/file/handle.h"

/* Until this node's logs hold nothing of `range`. */
int drain_wait_node(struct handle *handle, struct range range, struct error *error);
/* Until no other node holds any of the footprint. */
int drain_wait_others(struct handle *handle, const struct footprint *footprint,
                      struct error *error);
/* The part of that for what the pending map lists. */
int drain_wait_mapped(struct handle *handle, const struct footprint *footprint,
                      struct error *error);
/* The part for leases, after one has been found in the way. */
int drain_wait_leased(struct handle *handle, const struct footprint *footprint,
                      struct error *error);
/* Until the ledger shows all that the map lists there as drained, this node's part too. */
int drain_wait_ledger(struct handle *handle, const struct footprint *footprint,
                      struct error *error);
/* Like drain_wait_others, before a read from the logs, which needs no drain of this node's own file
 * domains. */
int drain_wait_elsewhere(struct handle *handle, const struct footprint *footprint,
                         struct error *error);
/* Counts a wait that began then, and stops staging once such waits cost too much. */
void drain_wait_count(struct handle *handle, int64_t began_ns);
