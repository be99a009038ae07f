/* The states of a handle, and the moves between them. Pure code.
 *
 *   opening <-> attached -> staged --.
 *      |------------------> direct ---+-> closed
 *      '------------------> watched -'
 */
#pragma once

#include "common/base/invariant.h"

enum handle_state {
    HANDLE_OPENING,
    HANDLE_ATTACHED, /* it has a log, but may not write to it until there is a ledger */
    HANDLE_STAGED,
    /* The library writes exact extents to the file, since another open's drains may land between
     * them. */
    HANDLE_DIRECT,
    /* MPI does all the work, once whatever other handles have pending is drained. */
    HANDLE_WATCHED,
    HANDLE_CLOSED,
    HANDLE_STATE_COUNT
};

/* A move that is not in the table is a bug, and leaves the state as it was. `error` may be NULL. */
int handle_state_move(enum handle_state *state, enum handle_state to, struct error *error);
