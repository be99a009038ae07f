/* Taking an incomplete file as it is. */
#pragma once

#include "daemon/cli/named_file.h"

/* Removes the file's ledger, unless a node that has the file open or is draining it answers the
 * bell within the timeout. Says what it did, and returns an exit status. */
int accept_incomplete(const struct named_file *file, int64_t timeout_ms);
