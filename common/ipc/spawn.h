/* Starting a daemon on demand. */
#pragma once

#include "common/base/error.h"

/* Runs `spillwayd --on-demand FOLDER`, and waits at most `timeout_ms` for its verdict. */
int spawn_daemon(const char *folder, int64_t timeout_ms, struct error *error);
