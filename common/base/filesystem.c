#include "common/base/filesystem.h"

#include "common/base/mounts.h"
#include "common/base/sys.h"

#include <fcntl.h>
#include <string.h>
#include <sys/vfs.h>
#include <unistd.h>

enum {
    FUSE = 0x65735546,
    /* The kernel keeps a cached folio that a range only touches, and none is larger than this. */
    LARGEST_FOLIO = 2 * 1024 * 1024,
    /* Short, because a later mount may get the same device number. */
    REMEMBER_MS = 1000,
};

#define LOCKING .locks = LOCKS_CROSS
#define LOCAL .drain = DRAIN_BUFFERED, .proof = PROOF_FLUSH, .direct_is_proof = true, LOCKING
#define STRIPED .drain = DRAIN_DIRECT, .proof = PROOF_READ_BACK, .direct_is_proof = true
#define THROUGH_FUSE \
    .stale = STALE_PAGES | STALE_SIZE, .size_races_writes = true, .locks_whole_file = true
#define UNTRUSTED .drain = DRAIN_SYNC, .proof = PROOF_READ_BACK
#define UNTRIED UNTRUSTED, .stale = STALE_PAGES | STALE_SIZE

/* The first row that matches is taken, and the last matches all. Old kernel headers lack many of
 * these numbers. */
static const struct filesystem table[] = {
    {"ext4", 0xef53, NULL, EVIDENCE_RUN, MEDIUM_DISK, LOCAL, .safe_to_map = true},
    {"XFS", 0x58465342, NULL, EVIDENCE_READ, MEDIUM_DISK, LOCAL, .safe_to_map = true},
    {"Btrfs", 0x9123683e, NULL, EVIDENCE_READ, MEDIUM_DISK, LOCAL},
    {"overlayfs", 0x794c7630, NULL, EVIDENCE_READ, MEDIUM_DISK, LOCAL},
    {"tmpfs", 0x01021994, NULL, EVIDENCE_RUN, MEDIUM_MEMORY, LOCAL, .safe_to_map = true},
    {"ramfs", 0x858458f6, NULL, EVIDENCE_READ, MEDIUM_MEMORY, LOCAL},

    {"NFS", 0x6969, NULL, EVIDENCE_RUN, MEDIUM_NETWORK, .drain = DRAIN_BUFFERED,
     .proof = PROOF_FLUSH, .direct_is_proof = true, .writes_whole_pages = true,
     .stale = STALE_PAGES | STALE_SIZE | STALE_NAMES, LOCKING},
    {"CephFS", 0x00c36400, NULL, EVIDENCE_READ, MEDIUM_NETWORK, .drain = DRAIN_BUFFERED,
     .proof = PROOF_FLUSH, .direct_is_proof = true, .size_needs_fsync = true, LOCKING,
     .garbles_relocks = true},
    {"CephFS (ceph-fuse)", FUSE, "fuse.ceph-fuse", EVIDENCE_RUN, MEDIUM_NETWORK,
     .drain = DRAIN_BUFFERED, .proof = PROOF_FLUSH, .size_needs_fsync = true, THROUGH_FUSE, LOCKING,
     .garbles_relocks = true, .garbles_short_reads = true, .caches_past_direct = true},
    /* Its write-behind buffers O_DIRECT writes too, and gives their error to whichever descriptor
     * is flushed or closed first. */
    {"GlusterFS", FUSE, "fuse.glusterfs", EVIDENCE_RUN, MEDIUM_NETWORK, .drain = DRAIN_BUFFERED,
     .proof = PROOF_HOLES, .open_examines = true, THROUGH_FUSE, LOCKING,
     .retries_failed_writes = true},

    /* Lustre clears a write's error for all descriptors, and O_DSYNC there syncs the metadata
     * server and every stripe on each write. */
    {"Lustre", 0x0bd00bd0, NULL, EVIDENCE_READ, MEDIUM_NETWORK, STRIPED, .size_is_costly = true,
     .locked_by_target = true, .locks = LOCKS_CROSS_WITH_FLOCK},
    {"GPFS", 0x47504653, NULL, EVIDENCE_READ, MEDIUM_NETWORK, STRIPED, LOCKING},
    {"BeeGFS", 0x19830326, NULL, EVIDENCE_READ, MEDIUM_NETWORK, STRIPED, .size_is_costly = true,
     .stale = STALE_PAGES | STALE_SIZE},

    {"PanFS", 0xaad7aaea, NULL, EVIDENCE_NONE, MEDIUM_NETWORK, UNTRIED},
    {"OrangeFS", 0x20030528, NULL, EVIDENCE_NONE, MEDIUM_NETWORK, UNTRIED},
    {"CIFS", 0xff534d42, NULL, EVIDENCE_NONE, MEDIUM_NETWORK, UNTRIED},
    {"SMB", 0xfe534d42, NULL, EVIDENCE_NONE, MEDIUM_NETWORK, UNTRIED},
    {"AFS", 0x5346414f, NULL, EVIDENCE_NONE, MEDIUM_NETWORK, UNTRIED},
    {"9p", 0x01021997, NULL, EVIDENCE_NONE, MEDIUM_NETWORK, UNTRIED},
    {"FUSE", FUSE, NULL, EVIDENCE_NONE, MEDIUM_UNKNOWN, UNTRUSTED, THROUGH_FUSE},
    {"an unknown file system", 0, NULL, EVIDENCE_NONE, MEDIUM_UNKNOWN, UNTRIED},
};

const struct filesystem *filesystem_find(uint32_t magic, const char *mount_type)
{
    const struct filesystem *row = table;
    while (row->magic &&
           (row->magic != magic || (row->mount_type && strcmp(row->mount_type, mount_type) != 0)))
        row++;
    return row;
}

/* A statfs of a network file system is a round trip, so each thread remembers its last. */
const struct filesystem *filesystem_of(int fd)
{
    static _Thread_local struct {
        const struct filesystem *row;
        uint64_t device;
        int64_t until_ms;
    } last;
    uint64_t device = mount_device(fd);
    if (device && device == last.device && now_ms() < last.until_ms)
        return last.row;
    struct statfs system;
    struct mount_line mount;
    uint32_t magic = fstatfs(fd, &system) == 0 ? (uint32_t)system.f_type : 0;
    bool listed = magic == FUSE && mount_find(MOUNT_TABLE, device, &mount);
    const struct filesystem *row = filesystem_find(magic, listed ? mount.type : "");
    if (row->medium == MEDIUM_NETWORK) {
        last.row = row;
        last.device = device;
        last.until_ms = now_ms() + REMEMBER_MS;
    }
    return row;
}

static bool keeps_locks_local(const struct mount_line *mount)
{
    /* NFS's local_lock=flock leaves byte-range locks to the server. */
    static const char *const options[] = {"nolock",     "local_lock=all", "local_lock=posix",
                                          "localflock", "noflock",        "nobrl"};
    for (size_t i = 0; i < COUNT_OF(options); i++)
        if (mount_has_option(mount, options[i]))
            return true;
    return false;
}

bool filesystem_locks_are_local(int fd)
{
    struct mount_line mount;
    return mount_find(MOUNT_TABLE, mount_device(fd), &mount) && keeps_locks_local(&mount);
}

/* Every open asks, and the table of mounts may be long. */
bool filesystem_locks_cross(int fd)
{
    static _Thread_local struct {
        bool cross;
        uint64_t device;
        int64_t until_ms;
    } last;
    const struct filesystem *row = filesystem_of(fd);
    if (row->locks == LOCKS_UNTRUSTED || row->medium != MEDIUM_NETWORK)
        return row->locks == LOCKS_CROSS;
    uint64_t device = mount_device(fd);
    if (device != last.device || now_ms() >= last.until_ms) {
        struct mount_line mount;
        last.cross = mount_find(MOUNT_TABLE, device, &mount) && !keeps_locks_local(&mount) &&
                     (row->locks == LOCKS_CROSS || mount_has_option(&mount, "flock"));
        last.device = device;
        last.until_ms = now_ms() + REMEMBER_MS;
    }
    return last.cross;
}

/* Linux's NFS client looks at the descriptor's flags, so neither RWF_DSYNC nor a flush will do. */
int filesystem_write_flags(const struct filesystem *filesystem)
{
    return filesystem->writes_whole_pages ? O_DSYNC : 0;
}

void filesystem_drop_pages(int fd, int64_t start, int64_t end)
{
    if (start >= end)
        return;
    int64_t first = start & -LARGEST_FOLIO;
    bool to_the_end = end > INT64_MAX - LARGEST_FOLIO;
    int64_t length = to_the_end ? 0 : ((end + LARGEST_FOLIO - 1) & -LARGEST_FOLIO) - first;
    (void)posix_fadvise(fd, first, length, POSIX_FADV_DONTNEED);
}

/* Fresh attributes alone would miss a change within the grain of the server's clock, or one that
 * crossed a write of this node. */
int filesystem_refresh_data(const struct filesystem *filesystem, int fd, int64_t start, int64_t end)
{
    if (filesystem->stale & STALE_PAGES)
        filesystem_drop_pages(fd, start, end);
    return filesystem->stale & STALE_SIZE && sys_fresh_size(fd) < 0 ? -1 : 0;
}

/* The client forgets a directory's names when it sees that the directory has changed. An open for
 * reading makes it look; O_PATH does not. */
void filesystem_refresh_directory(const struct filesystem *filesystem, int directory)
{
    if (!(filesystem->stale & STALE_NAMES))
        return;
    int fd = openat(directory, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0)
        (void)sys_fresh_size(directory);
    sys_close(&fd);
}

/* A client may trust a name for a while, but not when it is to create it. No directory can be
 * linked, so this always fails. */
bool filesystem_refresh_name(const struct filesystem *filesystem, int directory, const char *name)
{
    return filesystem->stale && linkat(directory, ".", directory, name, 0) < 0;
}
