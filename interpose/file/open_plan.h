/* What an open or a deletion through MPI does, in any job, about a plan that concerns its name. */
#pragma once

#include "interpose/file/handle.h"

/* Before MPI opens the file, and once every rank has come. Collective. On a failure all ranks have
 * the error, and must not use the file. */
void open_plan_await(struct handle *handle, const char *name, struct error *failure);
/* For one rank alone, before it deletes the file. Fails for any plan that stays. */
int open_plan_await_alone(const char *name, const struct settings *settings, struct error *failure);
