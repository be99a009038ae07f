/* A guard's wait for a file that was closed early. */
#pragma once

#include "interpose/file/closed.h"

/* Waits for all nodes, and for the plan. Says a failure, and returns -1; the file then stays
 * guarded. */
int await_closed(struct closed *closed, bool for_rename);
