/* One user's daemon. */
#pragma once

#include "common/config/settings.h"

/* The link between the service's keeper and a daemon is a SOCK_SEQPACKET pair.
 * To the daemon: one uint32_t, the number of busy daemons (at least 1), by which it divides
 * `bandwidth`; a packet may also carry one client's connection as SCM_RIGHTS.
 * To the keeper: one byte, 1 when it begins to drain and 0 when it has stopped. */

struct daemon_options {
    const char *folder; /* absolute; made if missing */
    struct settings settings;
    enum strictness strictness; /* for reading the settings again on SIGHUP */
    bool on_demand;
    bool leaves_when_idle;
    int keeper_link; /* -1 outside the service. When it closes, the daemon acts as on SIGTERM */
    int ready;       /* -1, or a descriptor that gets one byte and is closed once it listens */
};

/* What daemon_run returns, besides EXIT_DONE, when it could not start. It has said why. */
enum { DAEMON_CANNOT_START = EXIT_FAILED, DAEMON_ALREADY_RUNS = 5 };

/* Serves until it has been idle for long enough, or its folder is removed, or it gets SIGTERM or
 * SIGINT, after which it drains for at most DAEMON_GRACE_MS. A second signal ends it at once,
 * unless it has a keeper. */
enum { DAEMON_GRACE_MS = 20000 };
int daemon_run(const struct daemon_options *options);
