/* An aborted or marked file may be deleted while no handle stages it. Its ledger would then stay
 * for good, and keep the directory from being removed. */
#pragma once

#include "common/ledger/find.h"
#include "interpose/file/pfs_file.h"
#include "interpose/mpi/bridge.h"

/* For one that is open for reading, whoever deletes it. */
struct orphan_watch {
    uint64_t open_id; /* of the ledger; 0 if nothing is watched */
    struct file_id id;
    int fd, directory;
};

/* Takes the file's descriptors. */
void orphan_watch_begin(struct orphan_watch *watch, struct pfs_file *file, uint64_t open_id);
/* Removes that ledger if the file has no name left. */
void orphan_watch_end(struct orphan_watch *watch);

/* The process has met such a file. Its calls are guarded from now on. */
void orphan_expect(uint64_t inode);

/* For one whose last name a call of this process is to take away. */
struct orphan_to_be {
    int directory;
    struct file_id id;
    struct ledger_found found;
};

/* Just before the call, after any wait. Returns whether orphan_settle must follow it. */
bool orphan_foresee(struct orphan_to_be *orphan, const struct posix_file *victim);
void orphan_settle(struct orphan_to_be *orphan, const struct posix_file *victim, bool succeeded);
