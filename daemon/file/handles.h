/* The ranks' handles of a file. Each has a slot on the board, and may have a connection. The first
 * makes the file open, and the end of the last makes it draining. */
#pragma once

#include "daemon/file/file.h"

/* Release with free(). */
struct handles *handles_new(void);
/* Counts those among the first `slots` that an earlier daemon left open. */
void handles_adopt(struct file *file, uint32_t slots);

/* Gives out a slot. Returns the entry's descriptor with the slot's lock. */
int handles_add(struct file *file, uint32_t *slot, struct error *error);
void handles_end(struct file *file, uint32_t slot, enum slot_state state);
/* Ends the handles of dead ranks. Returns whether a live one has no connection. */
bool handles_end_dead(struct file *file);

/* A closed slot may have a connection too. */
void handles_set_connected(struct file *file, uint32_t slot, bool connected);
bool handles_is_connected(const struct file *file, uint32_t slot);
bool handles_any_connected(const struct file *file);
int handles_count(const struct file *file);
/* The wall clock when a handle last ended, or 0. */
int64_t handles_closed_ns(const struct file *file);
