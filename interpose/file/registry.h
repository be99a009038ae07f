/* This process's open handles. Those on one file are each other's siblings. */
#pragma once

#include "interpose/file/handle.h"

/* The caller of these two holds no lock. */
void registry_add(struct handle *handle);
void registry_remove(struct handle *handle);
/* NULL for a file that the library does not know. */
struct handle *registry_find(MPI_File file);

/* Calls `visit` for each handle, which stays listed meanwhile but is not locked. */
void registry_visit(void (*visit)(struct handle *handle, void *context), void *context);
/* In the child of a fork: passes each handle to `leave`, and forgets it. Takes no lock, since the
 * thread that holds one may not exist there. */
void registry_abandon(void (*leave)(struct handle *handle));

/* Calls `visit`, with that handle locked, for each staged sibling of `handle`, or with NULL for
 * each handle at all. Stops at, and returns, a result other than 0. */
int registry_each(const struct handle *handle, int (*visit)(struct handle *other, void *context),
                  void *context);

/* Whether `handle` is on several nodes, and has a process that `other` lacks. That process could
 * not learn what `other` has pending. */
bool registry_reaches_further(const struct handle *handle, const struct handle *other);
enum sibling {
    SIBLING_ANY,
    SIBLING_REACHING_FURTHER,
    SIBLING_UNSTAGED_WRITER,
    SIBLING_UNSTAGED_TEAM
};
bool registry_has_sibling(const struct handle *handle, enum sibling sort);
/* Tells the handle and its siblings that the file may be no longer than `size`. The caller holds no
 * lock. */
void registry_note_cut(const struct handle *handle, int64_t size);
/* Tells its staged siblings, before and after, that the handle changes the file. If the job then
 * dies, their daemons would otherwise take that for a stranger's write, and hold their logs. */
void registry_note_change(const struct handle *handle, enum change_edge edge);

/* How many handles are staged on several nodes, and how many communicators all of them own. */
int registry_staged_on_several_nodes(void);
int registry_communicators(void);
/* The handles that are staged or direct, and so hold descriptors. */
int registry_writers(void);
