/* The daemon's state as JSON. */
#pragma once

#include "daemon/server/server.h"

/* Returns a sealed memfd. */
int status_export(struct server *server, struct error *error);
/* Adds a file that is about to go to the totals, and to the recently finished. */
void status_remember(struct server *server, struct file *file);
