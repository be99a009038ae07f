/* What each file system needs, in one table, and the small operations that depend on it. Nothing
 * else asks what a file system is. Any function here may wait for the file's server, so in the
 * daemon only workers call them. */
#pragma once

#include "common/base/base.h"
#include "common/base/drain_mode.h"

/* What shows that a write has reached the server, if its own result does not. */
enum proof {
    PROOF_READ_BACK, /* after the flush, the server returns the same bytes */
    PROOF_HOLES,     /* after the flush, no hole where there was one; the rest is read back */
    PROOF_FLUSH,     /* the flush: a failed write-back is reported to every descriptor */
};

enum medium { MEDIUM_UNKNOWN, MEDIUM_DISK, MEDIUM_MEMORY, MEDIUM_NETWORK };

/* What a client may go on showing after another node has changed it. */
enum stale {
    STALE_PAGES = 1 << 0,
    STALE_SIZE = 1 << 1,  /* and a read stops short at that size */
    STALE_NAMES = 1 << 2, /* "no such file" too */
};

/* Whether one node sees the byte-range locks of another, unless a mount option says otherwise. */
enum locks { LOCKS_UNTRUSTED, LOCKS_CROSS, LOCKS_CROSS_WITH_FLOCK /* that mount option */ };

enum evidence {
    EVIDENCE_NONE, /* the row assumes the worst */
    EVIDENCE_READ, /* it follows the file system's source or manual */
    EVIDENCE_RUN,  /* and the tests run on it */
};

struct filesystem {
    const char *name;
    uint32_t magic;         /* statfs's f_type */
    const char *mount_type; /* tells apart those that share a magic number; NULL for any */
    enum evidence evidence;
    enum medium medium;

    enum drain_mode drain; /* what `drain = auto` means */
    enum proof proof;
    bool direct_is_proof;  /* an O_DIRECT write returns the server's own answer */
    bool size_needs_fsync; /* fdatasync returns before the file's size is stored */

    /* A buffered write of part of a page sends all of the cached page, over other nodes' bytes. */
    bool writes_whole_pages;
    unsigned stale;         /* enum stale */
    bool size_races_writes; /* a fresh size is dropped while a write is in flight on the mount */
    bool locks_whole_file;  /* a write or a flush keeps the node's other writes and closes out */
    bool size_is_costly;    /* an fstat asks every server that holds a stripe */
    bool open_examines;     /* an open by name has just fetched all that a statx would */
    bool locked_by_target;  /* writers to one storage target contend for its extent locks */
    bool safe_to_map;       /* a store into allocated space cannot raise SIGBUS */
    enum locks locks;
    bool garbles_relocks; /* a lock over one of the same owner's has its end cut to 32 bits */
    /* A read across the end, while another client extends the file, may give later bytes first. */
    bool garbles_short_reads;
    /* Its client has a cache of its own. Only O_DIRECT given at the open passes that, and such a
     * write leaves it stale. */
    bool caches_past_direct;
    /* Its client retries a failed buffered write until some descriptor is flushed or closed. */
    bool retries_failed_writes;
};

/* The row for an open file or directory, which may be O_PATH. Never NULL. */
const struct filesystem *filesystem_of(int fd);
/* The same from statfs's f_type and the type in the mount table. Pure. */
const struct filesystem *filesystem_find(uint32_t magic, const char *mount_type);
/* Whether the mount's options keep byte-range locks within the node. Asks no server. */
bool filesystem_locks_are_local(int fd);
/* Whether they are known to cross nodes, so that the absence of a lock means something. */
bool filesystem_locks_cross(int fd);

/* Flags to add when opening a descriptor for direct writes; they cannot be set later. Each write
 * to it then changes only its own bytes, and other nodes can see it once it has returned. */
int filesystem_write_flags(const struct filesystem *filesystem);

/* Before a read of bytes that another node may have written. Returns 0, or -1 with errno set. For
 * a size alone, sys_fresh_size is right on every file system. */
int filesystem_refresh_data(const struct filesystem *filesystem, int fd, int64_t start,
                            int64_t end);
/* Before a look for a name that another node may have made or removed. */
void filesystem_refresh_directory(const struct filesystem *filesystem, int directory);
/* After that, before the use of a name that another node may have moved to another file. Returns
 * whether this client needed that. */
bool filesystem_refresh_name(const struct filesystem *filesystem, int directory, const char *name);
/* Drops the clean cached pages that hold any byte of the range. */
void filesystem_drop_pages(int fd, int64_t start, int64_t end);
