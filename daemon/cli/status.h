/* `spillway status`. */
#pragma once

#include "daemon/cli/command.h"

int command_status(const struct invocation *invocation);
