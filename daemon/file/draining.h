/* Starts a file's batches when drain_rules.h says so, and acts on their outcome. */
#pragma once

#include "daemon/file/file.h"

/* Release with free(). */
struct draining *draining_new(void);
/* The callback of the file's batch_task. */
void draining_batch_done(void *owner, struct batch_outcome *outcome);
/* Returns when it wants to run again, or NEVER. */
int64_t draining_step(struct file *file);
/* Has closed files' drains give way while this one's ranks write. Returns the same. */
int64_t draining_watch_burst(struct file *file);

/* Whether an earlier checkpoint drains first, unless someone waits for this very file. */
bool draining_is_behind(const struct file *file);
void draining_note_early_close(struct file *file, bool defers);
/* Cuts short the pause after a failure. */
void draining_retry_now(struct file *file);
/* Custody is not checked until that ticket is served or refused. */
void draining_force(struct file *file, uint64_t ticket);

/* The daemon is told to stop: drain what is pending now, if it can be. */
void draining_begin_stop(struct file *file);
bool draining_may_stop(const struct file *file);
