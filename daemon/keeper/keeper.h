/* The keepers: small parents that start daemons, and start them again after a crash. */
#pragma once

#include "common/config/settings.h"

/* The service starts a user's daemon as `spillwayd --for-service FOLDER`, with its link here. */
#define KEEPER_DAEMON_OPTION "--for-service"
enum { KEEPER_LINK_FD = 3 };

/* Runs an on-demand daemon in a child of the keeper, and returns its exit status. `ready` gets one
 * byte and is closed once it listens. */
typedef int daemon_main(const char *folder, int ready);

/* Both return the process's exit status. */

/* Returns as soon as a detached keeper's daemon listens, or someone else serves the folder.
 * Otherwise it prints the cause on stdout, as one line. */
int keeper_on_demand(const char *folder, daemon_main *run);
/* Serves every user until SIGTERM or SIGINT. Needs root. */
int keeper_service(const struct settings *settings);
