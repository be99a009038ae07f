/* When a file's logs are made durable in the spool: for a ticket, and once nobody waits for them.
 */
#pragma once

#include "daemon/file/file.h"

/* Release with free(). */
struct log_flush *log_flush_new(void);
struct tickets *log_flush_tickets(const struct file *file);
void log_flush_step(struct file *file);
