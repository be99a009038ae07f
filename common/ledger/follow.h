/* Having a ledger follow what the job itself does to a file that is open or pending. Call these
 * after the rename or unlink has succeeded. They do nothing if the ledger of `open_id` is gone. */
#pragma once

#include "common/ledger/location.h"

/* `directory` and `new_path` are as renameat took them. `ledger` stays valid. */
int ledger_follow_rename(const struct ledger_location *ledger, uint64_t open_id, int directory,
                         const char *new_path, struct error *error);
/* Also for a file that a rename has replaced. If it is open on one node, set its board's `deleted`
 * first. */
int ledger_follow_unlink(const struct ledger_location *ledger, uint64_t open_id,
                         struct error *error);
