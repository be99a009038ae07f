/* Waiting for the pending bytes that an access may touch. */
#pragma once

#include "interpose/file/handle.h"
#include "interpose/types/stream.h"

#define WHOLE_FILE ((struct range){0, INT64_MAX})

struct footprint footprint_of_range(struct range range);

/* These need no other rank to call anything. */

/* Waits until nothing is pending within the footprint, on any node or through any handle. A read
 * also waits if only pending bytes make the file long enough for it. */
int fence(struct handle *handle, const struct footprint *footprint, bool reading,
          struct error *error);
int fence_range(struct handle *handle, struct range range, struct error *error);
/* The same for other nodes only, and for this node's logs only. */
int fence_other_nodes(struct handle *handle, const struct footprint *footprint,
                      struct error *error);
int fence_node(struct handle *handle, struct range range, struct error *error);
/* After a fence: lets this node's mount learn that other nodes have made the file reach `end`. */
int fence_for_size(struct handle *handle, int64_t end, struct error *error);
/* The size that the file will have; for a watched handle, only the end of what is pending. Waits
 * for no drain. Returns an MPI error class. */
int fence_free_size(struct handle *handle, MPI_Offset *size);

/* These are collective. */

/* Orders what follows after all that this node's ranks did before the call. For a staged handle. */
void fence_order_node(struct handle *handle);
/* Drains every node of a file that is spread over several. All ranks get the same verdict. */
int fence_all_nodes(struct handle *handle, struct error *error);
/* Orders what follows after all that any rank did before the call, and then fences, through MPI
 * rather than through the ledger. */
int fence_together(struct handle *handle, const struct footprint *footprint, bool reading,
                   struct error *error);
