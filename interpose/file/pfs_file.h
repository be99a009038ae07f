/* The file on the parallel file system, as one open of it knows it. */
#pragma once

#include "common/base/filesystem.h"
#include "common/format/entry.h"
#include "common/ledger/find.h"

#include <sys/stat.h>

struct pfs_file {
    char path[PATH_MAX];  /* resolved */
    char alias[PATH_MAX]; /* as the program named it, made absolute */
    bool name_changed;    /* this process has renamed or unlinked it */
    uint64_t device, inode;
    int64_t birth_ns; /* as in struct file_id */
    uint32_t owner, group, mode;
    int64_t block_size;
    const struct filesystem *filesystem; /* never NULL */
    int fd; /* the library's own, with the flags that direct writes need; -1 for a watched handle */
    int read_fd;                /* -1 until pfs_file_for_reading */
    _Atomic int64_t known_size; /* this node's mount knows that the file is at least so long */
    int64_t may_reach;          /* the file is known to be allowed this size */

    /* Its directory is the one in which the file was opened. Once this open has a ledger, the name
     * holds through renames. */
    struct ledger_location ledger;
    uint64_t open_id;
    int64_t timeout_ms; /* how long a daemon or a node may stay silent */
};

/* Takes the name that the program gave to MPI. After this, pfs_file_close is safe. */
void pfs_file_init(struct pfs_file *file, const char *name);
/* Finds the file that MPI has opened, and its directory. Sets `*writable` if it was to be opened
 * for writing, and could be. An error means that it cannot be staged. */
int pfs_file_find(struct pfs_file *file, const char *name, bool writes, bool *writable,
                  struct error *error);
void pfs_file_close(struct pfs_file *file);
/* Borrows from `file`. */
struct ledger_target pfs_file_as_target(const struct pfs_file *file);
/* A descriptor that lasts until then, or -1. */
int pfs_file_for_reading(struct pfs_file *file);
/* Returns how many bytes the target has there, or -1 if that is not certain. */
int64_t pfs_file_read(struct pfs_file *file, struct range range, char *bytes, bool others_write);

/* Whether RLIMIT_FSIZE and the file system allow a write that ends there. A FUSE mount does not
 * know its server's limit. */
bool pfs_file_may_reach(struct pfs_file *file, int64_t end);

/* Has this node's mount learn the file's size and times, if it may have old ones. */
void pfs_file_refresh_size(const struct pfs_file *file);
/* The same for its bytes too. `fd` is any descriptor of the file, and may be O_PATH. */
void pfs_file_refresh_all(const struct pfs_file *file, int fd);

static inline bool pfs_file_is_same(const struct pfs_file *file, const struct pfs_file *other)
{
    return file->inode == other->inode && file->device == other->device;
}
