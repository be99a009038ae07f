/* `spillway pause` and `spillway resume`. */
#pragma once

#include "daemon/cli/command.h"

int command_pause(const struct invocation *invocation);
int command_resume(const struct invocation *invocation);
