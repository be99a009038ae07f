/* Starting a daemon on demand. */
#pragma once

#include "common/base/error.h"

/* A wait for a daemon that is longer than this is told of. */
enum { CLIENT_QUIET_MS = 10000 };

/* Runs `spillwayd --on-demand FOLDER`, and waits at most `timeout_ms` for its verdict. */
int spawn_daemon(const char *folder, int64_t timeout_ms, struct error *error);
