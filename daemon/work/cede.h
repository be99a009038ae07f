/* The holder's side of a bid (common/ledger/leases.h). For a worker. `leases` is the description
 * that owns the node's. */
#pragma once

#include "common/ledger/ledger.h"
#include "daemon/work/store.h"

/* Whether another node bids for bytes that this one may cede. */
bool cede_is_asked(const struct store *store, int leases);
/* Cedes what it can. No batch may run meanwhile, and all that batches wrote must be durable. A
 * bidder that gets nothing gives up by itself. `answered` is the node's last ring. */
void cede_to_bidders(const struct store *store, int leases, struct ledger *ledger,
                     uint64_t answered);
