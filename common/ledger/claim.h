/* Removing and replacing a ledger, safely among racing callers. */
#pragma once

#include "common/ledger/ledger.h"

/* These two act only if the ledger is still that of `old_id` (0: one whose header is unreadable),
 * however many callers race. They fail with EAGAIN while another caller is at it. */

/* Succeeds too if that ledger is already gone. Returns 1, with `error`, if its claim is left. */
int ledger_remove(const struct ledger_location *location, uint64_t old_id, struct error *error);
/* Stamps the old ledger superseded, and puts a new one in its place in one step. EAGAIN too if the
 * old one is gone. */
int ledger_replace(const struct ledger_location *location, uint64_t old_id,
                   struct ledger_header *header, struct ledger_page *first, mode_t mode,
                   struct error *error);

/* If the ledger is gone, clears the claim that a caller of ledger_remove may have left. */
int ledger_drop_claim(const struct ledger_location *location, uint64_t old_id, struct error *error);
