/* The flush of a file's direct writes and resizes, which an early close leaves to the daemon. */
#pragma once

#include "daemon/file/file.h"

/* NULL if out of memory. End with `free`. */
struct owed_flush *owed_flush_new(void);
/* Records the debt. Takes `*fd`, the rank's descriptor of the target, unless it has one already. */
void owed_flush_add(struct file *file, int *fd);
/* Returns when it wants to be called again. */
int64_t owed_flush_step(struct file *file);
