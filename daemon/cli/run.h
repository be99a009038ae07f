/* `spillway run`. */
#pragma once

#include "daemon/cli/command.h"

int command_run(const struct invocation *invocation);
