/* This node's status on stdout, for Prometheus. */
#pragma once

#include "daemon/cli/node_status.h"

void show_metrics(const struct node_status *node);
