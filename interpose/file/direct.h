/* Changes to the file that do not come from a drain: the library's own direct writes, and what it
 * hands to MPI. `board` is NULL for a file that is not staged. */
#pragma once

#include "common/stage/writer.h"
#include "interpose/file/sieve_locks.h"

struct direct {
    bool dirty, forwarded; /* since the last sync, it was written at all, or by MPI */
    bool grown;            /* or made longer by a resize */
    bool unpushed;         /* the mount may still hold some of it back */
    int flush_failure;     /* errno value */
    struct sieve_locks locks;
};

/* Call before and after each change. */
void direct_note_change(struct direct *direct, struct board *board, enum change_edge edge);
/* Writes exactly the extents of `rest`, for which the caller has fenced. Adds to `*written`. */
int direct_write(struct direct *direct, struct pfs_file *file, struct board *board,
                 struct unwritten rest, int64_t *written, struct error *error);
/* Makes the file at least `end` long for all nodes, by writing its last byte. */
int direct_grow(struct direct *direct, struct pfs_file *file, struct board *board, int64_t end,
                char last, struct error *error);
/* Makes the changes durable. */
int direct_flush(struct direct *direct, const struct pfs_file *file, struct error *error);
/* The same, but a new length alone is left for a later flush. */
int direct_flush_bytes(struct direct *direct, const struct pfs_file *file, struct error *error);
/* Sends what the mount holds back to the server, and takes its errors, but waits for no sync. */
int direct_push(struct direct *direct, const struct pfs_file *file, struct error *error);
/* The same, on a mount where other nodes might not see those bytes yet. */
int direct_publish(struct direct *direct, const struct pfs_file *file, struct error *error);

static inline bool direct_needs_flush(const struct direct *direct)
{
    return direct->dirty || direct->grown;
}

/* Records the mtime that they left, so that a drain after this rank's death knows it as ours. */
void direct_record_mtime(struct board *board, const struct pfs_file *file);
