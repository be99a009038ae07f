/* The list of files that this process has closed before they were drained. early.c learns their
 * outcomes, and guard.c keeps the process's POSIX calls off them meanwhile. */
#pragma once

#include "interpose/file/waiting.h"

#include <sys/queue.h>

/* One stays in the list while it is guarded or owed, or a thread waits on it. */
struct closed {
    TAILQ_ENTRY(closed) listed;
    int users;
    bool guarded; /* some node may still be draining */
    bool owed;    /* this node's outcome is still to be reported */
    struct error failure;

    struct pfs_file file; /* with its directory open, but not itself */
    uint64_t directory_inode;
    bool multi_node;
    bool inherited; /* by a fork, whose parent has it open and may write more */

    /* For asking this node's daemon. */
    struct place place;
    uint64_t entry;
    uint32_t node;
    bool speaks; /* of a long wait */
    struct notice notice;
};

/* Takes the file's directory descriptor. NULL if out of memory. */
struct closed *closed_new(struct pfs_file *file, bool multi_node);
/* Takes it over. */
void closed_add(struct closed *closed);
int closed_count(void);
/* Around a fork. */
void closed_lock(void);
void closed_unlock(void);

/* Calls `visit`, with no lock held, for each file that `matches`, or with NULL for all. */
void closed_each(bool (*matches)(const struct closed *closed, const void *key), const void *key,
                 void (*visit)(struct closed *closed, void *context), void *context);
/* Matches a struct pfs_file. */
bool closed_is_file(const struct closed *closed, const void *file);

/* Stops guarding a file that all nodes have drained. */
void closed_release(struct closed *closed);
