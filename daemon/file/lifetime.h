/* Makes a file with all its parts, and takes it apart. */
#pragma once

#include "common/ipc/protocol.h"
#include "daemon/file/file.h"

/* A file with no entry, which is not in the set. NULL for want of memory. */
struct file *lifetime_new(struct file_set *set, uint64_t id, bool closes_early);
/* Only for a file that is not in the set. Takes NULL. */
void lifetime_free(struct file *file);
void lifetime_enlist(struct file *file);
/* For an ATTACH: a file with a new entry, in the set. Its first handle must follow at once. */
struct file *lifetime_create(struct file_set *set, const struct message *request,
                             struct error *error);

/* Whether a worker, a copy, a connection or a request still refers to it. */
bool lifetime_is_in_use(const struct file *file);
/* Keeps or removes a file that is finished, unless it must stay. */
void lifetime_retire(struct file *file);
/* Removes the entry and its segments. It must not be in use. */
void lifetime_remove(struct file *file);
