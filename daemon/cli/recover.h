/* `spillway recover` and `spillway discard`. */
#pragma once

#include "daemon/cli/command.h"

int command_recover(const struct invocation *invocation);
int command_discard(const struct invocation *invocation);
