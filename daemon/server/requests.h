/* Serves a request: a rank's here, and the command's through commands.h. */
#pragma once

#include "daemon/server/connection.h"

/* Returns -1 if the request is refused; otherwise it has been or will be answered. It sets to -1
 * the descriptors that it takes. */
int request_serve(struct connection *connection, const struct message *request,
                  struct message_fds *fds, struct error *error);
