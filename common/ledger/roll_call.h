/* Asking the nodes that hold leases how far their pending bytes reach. A lease cannot tell, since
 * it may run ahead of what is written. */
#pragma once

#include "common/ledger/ledger.h"

/* One past the last byte that is pending on those nodes, or 0; or -1 if some node does not answer
 * within half a second. `leases` is the description of the caller's own node, which is not asked.
 */
int64_t roll_call(const struct ledger_location *location, uint64_t open_id, int leases);
