/* Accepts clients, reads their requests, and drops them. */
#pragma once

#include "daemon/server/server.h"

/* Takes the socket. */
void clients_accept(struct server *server, int socket);
