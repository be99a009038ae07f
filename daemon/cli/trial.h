/* One small write down the whole path, as a rank would make it, but with no MPI. */
#pragma once

#include "common/ipc/client.h"

/* Stages bytes for a new file in `directory`, has the daemon drain them, reads them back, and
 * removes the file. `client` is connected. */
int probe_write(struct client *client, const char *directory, struct error *error);
