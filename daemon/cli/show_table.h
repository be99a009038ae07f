/* This node's status on stdout, for people. */
#pragma once

#include "daemon/cli/node_status.h"

void show_table(const struct node_status *node, bool with_users);
