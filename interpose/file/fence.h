/* A fence: waiting, before an access, for the pending bytes that it may meet. */
#pragma once

#include "interpose/file/handle.h"

/* These need no other rank to call anything. */

/* Waits until nothing is pending within the footprint, on any node or through any handle. A read
 * also waits if only pending bytes make the file long enough for it. */
int fence(struct handle *handle, const struct footprint *footprint, bool reading,
          struct error *error);
int fence_range(struct handle *handle, struct range range, struct error *error);
/* The same for a staged handle, whose leases the caller has just tested. */
int fence_found(struct handle *handle, const struct footprint *footprint,
                struct lease_finding found, struct error *error);
/* Whether the fence of a read through a staged handle would drain this node. */
bool fence_would_drain(const struct handle *handle, const struct footprint *read);

/* These are collective. */

/* Drains every node of a file that is staged on several. All ranks get the same verdict. */
int fence_all_nodes(struct handle *handle, struct error *error);
/* Orders what follows after all that any rank did before the call, and then fences, through MPI
 * rather than through the ledger. */
int fence_together(struct handle *handle, const struct footprint *footprint, bool reading,
                   struct error *error);
/* The same for a range that all ranks give. Each node drains its own leased bytes, so the caller
 * must meet the others again before it acts. */
int fence_common_range(struct handle *handle, struct range range, struct error *error);
