/* The part of `spillway check` that is about the directory which jobs write to. */
#pragma once

#include "daemon/cli/daemons.h"

/* Names its file system, stages a small file to it and tries locks on that. If `timed`, it goes on
 * to time the drain. `directory` is absolute, and the user's own daemon runs. */
void check_directory(int *status, const struct daemons *daemons, const char *directory, bool timed);
