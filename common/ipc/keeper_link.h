/* What a keeper and the daemons that it starts agree on.
 *
 * The link between the service's keeper and a daemon is a SOCK_SEQPACKET pair.
 * To the daemon: one uint32_t, the number of busy daemons (at least 1), by which it divides
 * `bandwidth`; a packet may also carry one client's connection as SCM_RIGHTS.
 * To the keeper: one byte, 1 when it begins to drain and 0 when it has stopped. */
#pragma once

#include "common/base/base.h"

/* A daemon's exit status, besides EXIT_DONE, when it could not start. It has said why. */
enum { DAEMON_CANNOT_START = EXIT_FAILED, DAEMON_ALREADY_RUNS = 5 };

/* A daemon of the service that is told to stop drains for at most this long. */
enum { DAEMON_GRACE_MS = 20000 };
