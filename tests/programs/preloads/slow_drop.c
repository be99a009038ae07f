/* Linux's POSIX_FADV_DONTNEED passes over the pages that another such call has locked, and they
 * stay readable until that one has removed them. Preloaded into ranks, this widens that moment: a
 * drop is slow, one beside it on the same node returns at once, and then a read of the file fails
 * for as long as it could have met an old page. Each drop adds a byte to $MARKS/drops. */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#define NEXT(name) ((__typeof__(&(name)))dlsym(RTLD_NEXT, #name))

enum { DROP_US = 200000 };

static ino_t passed_over;

static ino_t inode_of(int fd)
{
    struct stat status;
    return fstat(fd, &status) == 0 ? status.st_ino : 0;
}

/* A descriptor to close, or -1 if the node has a drop under way. */
static int lock_node(int kind)
{
    const char *spool = getenv("SPILLWAY_SPOOL");
    int node = spool ? open(spool, O_RDONLY | O_CLOEXEC) : -1;
    if (node < 0)
        abort();
    if (flock(node, kind | LOCK_NB) == 0)
        return node;
    close(node);
    return -1;
}

static void count_drop(void)
{
    char name[PATH_MAX];
    snprintf(name, sizeof name, "%s/drops", getenv("MARKS"));
    int fd = open(name, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666);
    if (fd < 0 || write(fd, ".", 1) != 1)
        abort();
    close(fd);
}

int posix_fadvise(int fd, off_t offset, off_t size, int advice)
{
    if (advice == POSIX_FADV_DONTNEED) {
        count_drop();
        int node = lock_node(LOCK_EX);
        passed_over = node < 0 ? inode_of(fd) : 0;
        if (node < 0)
            return 0;
        usleep(DROP_US);
        close(node);
    }
    return NEXT(posix_fadvise)(fd, offset, size, advice);
}

ssize_t pread(int fd, void *data, size_t size, off_t at)
{
    if (passed_over && passed_over == inode_of(fd)) {
        int node = lock_node(LOCK_SH);
        if (node < 0) {
            errno = EIO;
            return -1;
        }
        close(node);
    }
    return NEXT(pread)(fd, data, size, at);
}
