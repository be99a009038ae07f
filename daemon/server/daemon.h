/* One user's daemon. */
#pragma once

#include "daemon/server/server.h"

/* Serves until it has been idle for long enough, or its folder is removed, or it gets SIGTERM or
 * SIGINT, after which it drains (see server_stop). A second signal ends it at once,
 * unless it has a keeper. Returns an exit status of common/ipc/keeper_link.h. */
int daemon_run(const struct daemon_options *options);
