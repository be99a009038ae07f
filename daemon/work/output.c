/* On a network file system, a successful fsync is no proof: the close of any other descriptor on
 * the node may have taken the error of a buffered write. So writes there are synchronous. Where a
 * window has too many extents for that, they are buffered, flushed, and then read back. */
#include "daemon/work/output.h"

#include "common/base/sys.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/vfs.h>
#include <unistd.h>

enum { MOST_SYNCHRONOUS_EXTENTS = 16, READ_BACK_SIZE = 1024 * 1024 };

static bool is_local(int fd)
{
    struct statfs system;
    if (fstatfs(fd, &system) < 0)
        return false;
    return system.f_type == EXT4_SUPER_MAGIC || system.f_type == XFS_SUPER_MAGIC ||
           system.f_type == BTRFS_SUPER_MAGIC || system.f_type == TMPFS_MAGIC ||
           system.f_type == OVERLAYFS_SUPER_MAGIC;
}

int target_open(struct target *target, int known, struct error *error)
{
    bool local = is_local(known);
    int flags = local ? 0 : O_DSYNC;
    int fd = sys_reopen(known, O_RDWR | flags);
    if (fd < 0 && errno == EACCES)
        fd = sys_reopen(known, O_WRONLY | flags);
    /* The file's mode may have changed since a rank opened it. */
    if (fd < 0 && errno == EACCES && (fcntl(known, F_GETFL) & O_ACCMODE) != O_RDONLY)
        fd = fcntl(known, F_DUPFD_CLOEXEC, 0);
    flags = fd < 0 ? -1 : fcntl(fd, F_GETFL);
    if (flags < 0) {
        sys_close(&fd);
        return error_system(error, "cannot open it for writing");
    }
    *target = (struct target){fd, local, flags & O_DSYNC, (flags & O_ACCMODE) == O_RDWR};
    return 0;
}

static int write_extents(int fd, const struct window *window, const struct target_traffic *traffic,
                         struct error *error)
{
    for (struct range extent = {0, 0}; window_next(window, extent.end, &extent);) {
        for (int64_t at = extent.start, size; at < extent.end; at += size) {
            size = meter_take(traffic->meter, extent.end - at);
            if (traffic->permit(traffic->context, error) < 0)
                return -1;
            if (sys_write_at(fd, window_bytes(window, at), (size_t)size, at) < 0)
                return error_system(error, "cannot write");
            meter_count(traffic->meter, size);
            *traffic->written += size;
        }
    }
    return 0;
}

static int read_back(int fd, const struct window *window, struct error *error)
{
    char *stored = malloc(READ_BACK_SIZE);
    if (!stored)
        return error_set(error, ENOMEM, "out of memory");
    /* Whole pages, since the kernel keeps those that the range only touches. */
    int64_t first = window->painted.start & -(2 * MIB);
    posix_fadvise(fd, first, window->painted.end - first + 2 * MIB, POSIX_FADV_DONTNEED);
    struct range held = {0, 0};
    int result = 0;
    for (struct range extent = {0, 0}; !result && window_next(window, extent.end, &extent);) {
        if (extent.start >= held.end) {
            size_t size = (size_t)MIN(READ_BACK_SIZE, window->painted.end - extent.start);
            ssize_t got = sys_read_at(fd, stored, size, extent.start);
            if (got < 0)
                result = error_system(error, "cannot read back what was written");
            held = (struct range){extent.start, extent.start + MAX(got, 0)};
        }
        extent.end = MIN(extent.end, held.end);
        if (!result &&
            (extent.end == extent.start ||
             memcmp(stored + (extent.start - held.start), window_bytes(window, extent.start),
                    (size_t)(extent.end - extent.start)) != 0))
            result = error_set(error, EIO, "the file system did not store what was written");
    }
    free(stored);
    return result;
}

static bool is_fragmented(const struct window *window)
{
    int count = 0;
    for (struct range extent = {0, 0}; window_next(window, extent.end, &extent);)
        if (++count > MOST_SYNCHRONOUS_EXTENTS)
            return true;
    return false;
}

static int write_and_verify(int fd, const struct window *window,
                            const struct target_traffic *traffic, struct error *error)
{
    if (write_extents(fd, window, traffic, error) < 0)
        return -1;
    if (fdatasync(fd) < 0)
        return error_system(error, "cannot flush");
    return read_back(fd, window, error);
}

int target_write(const struct target *target, const struct window *window,
                 const struct target_traffic *traffic, struct error *error)
{
    if (!target->local && target->readable && !target->synchronous)
        return write_and_verify(target->fd, window, traffic, error);
    int buffered = -1;
    if (target->synchronous && target->readable && is_fragmented(window))
        buffered = sys_reopen(target->fd, O_RDWR);
    if (buffered >= 0) {
        int result = write_and_verify(buffered, window, traffic, error);
        sys_close(&buffered);
        /* A synchronous write finds the cause that the buffered one hid. */
        if (result == 0 || error->code != EIO)
            return result;
    }
    if (write_extents(target->fd, window, traffic, error) < 0)
        return -1;
    /* Starts the disk early. Its errors come from target_commit. */
    if (target->local)
        sync_file_range(target->fd, window->painted.start,
                        window->painted.end - window->painted.start, SYNC_FILE_RANGE_WRITE);
    return 0;
}

int target_commit(const struct target *target, struct error *error)
{
    return fdatasync(target->fd) < 0 ? error_system(error, "cannot flush") : 0;
}
