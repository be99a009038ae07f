/* The requests of the `spillway` command. */
#pragma once

#include "daemon/server/connection.h"

/* Returns -1 if the request is refused; otherwise it has been or will be answered. */
int command_serve(struct connection *connection, const struct message *request,
                  struct error *error);
