/* A wait on many pages of the ledger is made by one rank of a node at a time. It leaves what it has
 * learned on the board, which is mostly all that the node's other ranks were waiting for.
 *
 * No rank depends on another for that. A turn whose rank has gone quiet is taken from it, and
 * nobody stands behind one for long. Once a wait has failed, those behind it all wait for
 * themselves, so that their timeouts do not add up and each gets the reason. */
#pragma once

#include "common/format/entry.h"
#include "interpose/mpi/team.h"

enum turn_outcome {
    TURN_NEEDLESS,
    TURN_TAKEN, /* wait, with calls of turn_keep, and then call turn_end */
    TURN_REFUSED,
};

/* Sets `*rang` if the wait that it stood behind had to ask for a drain. */
enum turn_outcome turn_await(struct ledger_turn *turn, const struct team *team,
                             bool (*is_needless)(void *context), void *context, bool *rang);
void turn_keep(struct ledger_turn *turn, bool rang);
void turn_end(struct ledger_turn *turn, bool failed);
