/* A program may delete an aborted file that it has open only for reading. No guard watches such a
 * file, so its ledger would stay for good, and keep the directory from being removed. */
#pragma once

#include "interpose/file/pfs_file.h"

struct orphan_watch {
    uint64_t open_id; /* of the ledger; 0 if nothing is watched */
    struct file_id id;
    int fd, directory;
};

/* Takes the file's descriptors. */
void orphan_watch_begin(struct orphan_watch *watch, struct pfs_file *file, uint64_t open_id);
/* Removes that ledger if the file has no name left. */
void orphan_watch_end(struct orphan_watch *watch);
