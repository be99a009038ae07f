/* Giving each rank of an open its log. All of these are collective, and all ranks get one result.
 */
#pragma once

#include "interpose/file/handle.h"

/* Moves a connected handle to HANDLE_ATTACHED. Returns whether the file was already open on this
 * node, in which case it has its ledger; or -1. */
int attach(struct handle *handle, uint64_t node_id, struct error *error);
/* Tells the daemons that the ledger exists. */
int attach_activate(struct handle *handle, struct error *error);
/* Goes back to HANDLE_OPENING, whether or not `attach` succeeded. */
void attach_undo(struct handle *handle);
