#include "common/base/sys.h"

#include "common/base/checksum.h"
#include "common/base/text.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <sys/select.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

int sys_write_parts_at(int fd, struct iovec *parts, int count, int64_t offset)
{
    for (size_t done = 0;;) {
        for (; count > 0 && done >= parts->iov_len; parts++, count--)
            done -= parts->iov_len;
        if (count == 0)
            return 0;
        parts->iov_base = (char *)parts->iov_base + done;
        parts->iov_len -= done;
        ssize_t moved = count == 1 ? pwrite(fd, parts->iov_base, parts->iov_len, offset)
                                   : pwritev(fd, parts, count, offset);
        if (moved == 0)
            errno = EIO;
        if (moved <= 0 && errno != EINTR)
            return -1;
        done = moved > 0 ? (size_t)moved : 0;
        offset += (int64_t)done;
    }
}

int sys_write_at(int fd, const void *data, size_t size, int64_t offset)
{
    struct iovec part = {(void *)data, size};
    return sys_write_parts_at(fd, &part, 1, offset);
}

ssize_t sys_read_at(int fd, void *data, size_t size, int64_t offset)
{
    size_t done = 0;
    while (done < size) {
        ssize_t moved = pread(fd, (char *)data + done, size - done, offset + (int64_t)done);
        if (moved == 0)
            break;
        if (moved < 0 && errno != EINTR)
            return -1;
        done += moved > 0 ? (size_t)moved : 0;
    }
    return (ssize_t)done;
}

/* Not libc's statx, which the library guards. */
int64_t sys_fresh_size_and_mtime(int fd, int64_t *mtime_ns)
{
    struct statx fresh;
    struct stat cached;
    unsigned wanted = STATX_SIZE | (mtime_ns ? STATX_MTIME : 0);
    if (syscall(SYS_statx, fd, "", AT_EMPTY_PATH | AT_STATX_FORCE_SYNC, wanted, &fresh) == 0) {
        if (mtime_ns)
            *mtime_ns =
                timespec_ns((struct timespec){fresh.stx_mtime.tv_sec, fresh.stx_mtime.tv_nsec});
        return (int64_t)fresh.stx_size;
    }
    /* An old kernel, or a filter of system calls. */
    bool unsupported = errno == ENOSYS || errno == EPERM || errno == EINVAL;
    if (!unsupported || fstat(fd, &cached) < 0)
        return -1;
    if (mtime_ns)
        *mtime_ns = timespec_ns(cached.st_mtim);
    return cached.st_size;
}

int64_t sys_fresh_size(int fd)
{
    return sys_fresh_size_and_mtime(fd, NULL);
}

int sys_allocate(int fd, int64_t size)
{
    int code;
    while ((code = posix_fallocate(fd, 0, size)) == EINTR)
        continue;
    if (code)
        errno = code;
    return code ? -1 : 0;
}

struct short_text sys_link_to(int fd)
{
    struct short_text link;
    text_format(link.text, sizeof link.text, "/proc/self/fd/%d", fd);
    return link;
}

int sys_reopen(int fd, int flags)
{
    return open(sys_link_to(fd).text, flags | O_CLOEXEC);
}

int sys_path_of(int fd, char path[PATH_MAX])
{
    ssize_t length = readlink(sys_link_to(fd).text, path, PATH_MAX);
    if (length == PATH_MAX)
        errno = ENAMETOOLONG;
    if (length < 0 || length == PATH_MAX)
        return -1;
    path[length] = '\0';
    return 0;
}

/* The kernel's table starts with room for 64. Growing it stalls a process that has threads. */
void sys_lift(int *fd)
{
    int lifted = *fd >= 64 && *fd < FD_SETSIZE ? fcntl(*fd, F_DUPFD_CLOEXEC, FD_SETSIZE) : -1;
    if (lifted < 0)
        return;
    sys_close(fd);
    *fd = lifted;
}

void sys_close(int *fd)
{
    int saved = errno;
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
    errno = saved;
}

int sys_make_directories(const char *path, mode_t mode)
{
    if (mkdir(path, mode) == 0 || errno == EEXIST)
        return 0;
    char parent[PATH_MAX];
    if (errno != ENOENT || !text_copy(parent, sizeof parent, path))
        return -1;
    char *slash = strrchr(parent, '/');
    if (!slash || slash == parent)
        return -1;
    *slash = '\0';
    if (sys_make_directories(parent, mode) < 0)
        return -1;
    return mkdir(path, mode) == 0 || errno == EEXIST ? 0 : -1;
}

void *sys_aligned(size_t alignment, size_t size)
{
    void *block = NULL;
    int code = posix_memalign(&block, alignment, size);
    if (code)
        errno = code;
    return block;
}

int64_t sys_limit(int resource)
{
    struct rlimit limit;
    bool finite = getrlimit(resource, &limit) == 0 && limit.rlim_cur < INT64_MAX;
    return finite ? (int64_t)limit.rlim_cur : INT64_MAX;
}

uint64_t sys_random_id(void)
{
    static _Atomic int64_t calls;
    uint64_t id = 0;
    if (getrandom(&id, sizeof id, GRND_NONBLOCK) != sizeof id) {
        int64_t state[] = {clock_ns(CLOCK_REALTIME), now_ns(), getpid(), calls++};
        id = checksum(state, sizeof state, 0);
    }
    return id ? id : 1;
}

void sys_sleep_ms(int64_t milliseconds)
{
    struct timespec left = {milliseconds / 1000, milliseconds % 1000 * 1000000};
    while (nanosleep(&left, &left) < 0 && errno == EINTR)
        continue;
}

void sys_host_name(char host[HOST_SIZE])
{
    memset(host, 0, HOST_SIZE);
    if (gethostname(host, HOST_SIZE - 1) < 0 || !*host)
        text_copy(host, HOST_SIZE, "localhost");
}

const char *sys_job_id(void)
{
    static const char *const names[] = {"SLURM_JOB_ID", "PBS_JOBID", "LSB_JOBID", "FLUX_JOB_ID"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        const char *id = getenv(names[i]);
        if (id && *id)
            return id;
    }
    return "";
}

int sys_find_part(const char *relative, char path[PATH_MAX])
{
    static const char anchor;
    Dl_info info;
    struct link_map *object = NULL;
    char self[PATH_MAX];
    bool in_library = dladdr1(&anchor, &info, (void **)&object, RTLD_DL_LINKMAP) && *object->l_name;
    if (!realpath(in_library ? object->l_name : "/proc/self/exe", self))
        return -1;
    for (int levels = 1; levels <= 3; levels++) {
        char *slash = strrchr(self, '/');
        if (!slash)
            break;
        *slash = '\0';
        if (levels > 1 && text_format(path, PATH_MAX, "%s/%s", self, relative) &&
            access(path, F_OK) == 0)
            return 0;
    }
    errno = ENOENT;
    return -1;
}
