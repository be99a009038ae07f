/* Whether logs may still be written to their target: old logs must never overwrite newer data.
 * For workers only. A check fails with CUSTODY_HELD if they may not, and with another code if it
 * cannot tell yet. */
#pragma once

#include "common/ledger/ledger.h"
#include "daemon/work/store.h"

#include <errno.h>

enum { CUSTODY_HELD = ECHILD }; /* a code that no file operation gives */

/* Names the file's ledger. `directory` is a rank's descriptor, or -1 to go by the stored path.
 * Close it with custody_leave. */
int custody_locate(const struct identity *identity, int directory, struct ledger_location *location,
                   struct error *error);
void custody_leave(struct ledger_location *location, int directory);

/* Opens the ledger if it is this open's and not superseded; else fails with CUSTODY_HELD. Gives
 * `location` the name under which it was found. `known` is a descriptor to borrow, or -1. */
int custody_open_ledger(const struct identity *identity, struct ledger_location *location,
                        int known, struct ledger *ledger, struct error *error);
/* An O_PATH descriptor of the target, under whatever name it has in the directory that its ledger
 * knows of. Failing that, with `force`, of the file at the stored path. */
int custody_find(const struct store *store, const struct ledger_location *location, bool force,
                 struct error *error);

/* Before a batch. With no live rank, the file must also look as this open left it. */
int custody_check(const struct store *store, const struct ledger_location *location, int known,
                  int target, struct error *error);
/* Within a batch: only that the ledger, and the node's leases, are still this open's. */
int custody_recheck(const struct store *store, const struct ledger_location *location, int known,
                    int target, struct error *error);
