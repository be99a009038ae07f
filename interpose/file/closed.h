/* The list of files that this process has closed before they were drained. early.c learns their
 * outcomes, and guard.c keeps the process's POSIX calls off them meanwhile. */
#pragma once

#include "interpose/file/rename_order.h"
#include "interpose/file/waiting.h"

#include <sys/queue.h>

/* One stays in the list while it is guarded or owed, its names may be stale, or a thread waits on
 * it. */
struct closed {
    TAILQ_ENTRY(closed) listed;
    int users;
    bool guarded; /* some node may still be draining */
    bool owed;    /* this node's outcome is still to be reported */
    struct error failure;

    struct pfs_file file; /* with its directory open, but not itself */
    uint64_t directory_device, directory_inode;
    bool multi_node;
    bool inherited; /* by a fork, whose parent has it open and may write more */

    /* For its ledger's plan. */
    struct rename_order renames;
    bool awaited;   /* by MPI_Finalize */
    bool plan_owed; /* so the plan's outcome is still to be reported */
    struct error dropped;
    int64_t looked_ms;      /* for the ledger */
    int64_t stale_until_ms; /* this node may remember names from before the plan was run */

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
/* Has this node's mount forget what it knows of the file, if that is the one called `name` now. */
void closed_refresh_as(const struct closed *closed, const char *name);

/* Whether its descriptor is still its directory's. If not, it is no longer guarded. */
bool closed_has_directory(struct closed *closed);
bool closed_lies_in(const struct closed *closed, const struct file_facts *directory);
/* Whether any was closed under rename = defer. */
bool closed_any_orders(void);
/* Keeps the news that the plan of that open was dropped for MPI_Finalize. */
void closed_note_drop(uint64_t open_id, const struct error *error);
