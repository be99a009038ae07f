/* What file_advance does: each module's step, in order. */
#pragma once

#include "daemon/file/file.h"

/* Makes the set ready to take files. */
void schedule_init(struct file_set *set);
