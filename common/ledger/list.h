/* Finding the ledgers in a directory. */
#pragma once

#include "common/ledger/ledger.h"

/* `target_name` is the name of the ledger's file in that directory. Both last for the call. */
typedef void ledger_lister(void *context, const struct ledger_location *location,
                           const char *target_name);

/* Calls `visit` for each ledger, damaged or not, in the order of their names. Fails with errno set
 * if the directory cannot be listed. */
int ledger_list(const char *directory, ledger_lister *visit, void *context);
