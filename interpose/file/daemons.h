/* The daemons that this process knows of, for asking about files that it has no log of. With one
 * folder of a spool it knows those of all the user's jobs there, now and later. */
#pragma once

#include "interpose/file/waiting.h"

/* Adds the daemon of a connected client, and takes its control descriptor. Returns the node's id,
 * or 0 on failure. */
uint64_t daemons_add_connected(struct client *client, struct error *error);
/* The same with no daemon, which may start later. Makes its folder only if `create`. */
uint64_t daemons_add(const struct place *place, int64_t timeout_ms, bool create);

/* Starts a daemon for any logs that this user's jobs have left on the node. */
void daemons_recover(void);

/* Waits until no handle on this node has pending bytes of the waiter's file within `range`. Raises
 * `*end`, unless that is NULL, to the end of the bytes that are still pending. Costs a load a
 * daemon if there are none. `unseen` is a spool to add once it has a folder; its path is then
 * emptied. */
int daemons_fence(struct waiting *waiting, struct place *unseen, struct range range, int64_t *end,
                  struct error *error);
/* Has the node's daemons look at a ledger's bell now, which saves waiting for their next poll. */
void daemons_nudge(const struct ledger_location *location, uint64_t inode);
