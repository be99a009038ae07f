/* All ranks' part in dealing with the ledger at an open. Both are collective. They give a staged
 * handle the name of its ledger, and each node's first rank its lock on it. */
#pragma once

#include "interpose/file/admit.h"
#include "interpose/file/handle.h"

/* Has the first rank admit the open. The verdict is never ADMIT_RECOVER. */
void admit_team(struct handle *handle, bool staging, struct admission *admission);
/* For an open that has joined another on its node, and so shares its ledger. */
void admit_team_to_joined(struct handle *handle);
