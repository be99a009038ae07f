/* Having a ledger follow what the job itself does to a file that is open. `directory` and
 * `new_path` are as renameat takes them, and `ledger` stays valid. */
#pragma once

#include "common/ledger/location.h"

/* Before a rename, so that the file is never without its ledger. Returns whether it has made a
 * name, which must be retracted if the rename fails. */
bool ledger_precede_rename(const struct ledger_location *ledger, int directory,
                           const char *new_path);
void ledger_retract_rename(const struct ledger_location *ledger, int directory,
                           const char *new_path);

/* These come after the call has succeeded. They do nothing if the ledger of `open_id` is gone. */
int ledger_follow_rename(const struct ledger_location *ledger, uint64_t open_id, int directory,
                         const char *new_path, struct error *error);
/* Also for a file that a rename has replaced. If it is open on one node, set its board's `deleted`
 * first. */
int ledger_follow_unlink(const struct ledger_location *ledger, uint64_t open_id,
                         struct error *error);
