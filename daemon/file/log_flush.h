/* When a file's logs are made durable in the spool: for a ticket, and once nobody waits for them.
 */
#pragma once

#include "daemon/file/file.h"

/* Release with free(). */
struct log_flush *log_flush_new(void);
struct tickets *log_flush_tickets(const struct file *file);
/* Returns when it wants to run again, or NEVER. */
int64_t log_flush_step(struct file *file);
/* The job has closed the file, and may be about to defer renames behind it. */
void log_flush_await_plan(struct file *file);
