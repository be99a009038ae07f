/* `spillway recover --to`: batches that write a closed file's logs to another path. They record
 * nothing in the entry, and the file's own drain waits until they have ended. */
#pragma once

#include "daemon/file/file.h"

/* The file must be closed, with no copy under way. */
int copy_begin(struct file *file, const char *path, struct error *error);
/* NULL if no copy is under way. */
const char *copy_path(const struct file *file);
/* Where the copy's next batch starts, or NULL for want of memory. No batch may be running. */
const struct progress *copy_position(struct file *file);
/* After the last batch, or one that failed, it answers the request and ends the copy. */
void copy_note_batch(struct file *file, struct batch_outcome *outcome);
