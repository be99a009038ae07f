/* `spillway wait`. */
#pragma once

#include "daemon/cli/command.h"

int command_wait(const struct invocation *invocation);
