/* `spillway check`. */
#pragma once

#include "daemon/cli/command.h"

int command_check(const struct invocation *invocation);
