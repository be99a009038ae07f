/* This process's part in the account that the service keeps of its job. It never fails a call, and
 * waits for a second at most. Safe in any thread. */
#pragma once

#include "common/ipc/client.h"
#include "interpose/file/tally.h"

/* Call when the process is to write through the service at `place`. */
void account_join(const struct place *place);
bool account_is_joined(void);
/* Does nothing before account_join. `tally` may be NULL. */
void account_add(const struct tally *tally, int64_t more_blocked_ns);
