/* Preloaded into a daemon under test, to record what a loss of power would leave: only what was
 * fsynced. The directory POWER gets an image of each file and directory as of its last fsync,
 * named INODE-BIRTH. A directory's image holds links to the images of what it held, and those are
 * empty until their own fsync. So `cp -rL` of one image rebuilds a tree.
 *
 * If POWER/boot_id exists, it stands for the kernel's. */
#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

#define NEXT(name) ((__typeof__(&(name)))dlsym(RTLD_NEXT, #name))

struct image {
    char path[PATH_MAX];
    mode_t mode;
};

static int must(int result, const char *what)
{
    if (result < 0) {
        perror(what);
        abort();
    }
    return result;
}

/* The time of birth tells apart two files that had one inode number. The mode is 0 if it is gone.
 */
static struct image image_of(int at, const char *name)
{
    struct image image = {0};
    struct statx status;
    if (statx(at, name, AT_EMPTY_PATH, STATX_BASIC_STATS | STATX_BTIME, &status) < 0)
        return image;
    if (!(status.stx_mask & STATX_BTIME))
        status.stx_btime = (struct statx_timestamp){0};
    snprintf(image.path, sizeof image.path, "%s/%llu-%lld.%09u", getenv("POWER"), status.stx_ino,
             status.stx_btime.tv_sec, status.stx_btime.tv_nsec);
    image.mode = status.stx_mode;
    return image;
}

static void ensure(const struct image *image)
{
    int result = S_ISDIR(image->mode) ? mkdir(image->path, 0700) : mknod(image->path, 0600, 0);
    must(result < 0 && errno != EEXIST ? -1 : 0, image->path);
}

static void copy_directory(int from, const char *draft)
{
    DIR *listing = fdopendir(from);
    must(listing ? mkdir(draft, 0700) : -1, draft);
    int to = must(open(draft, O_PATH | O_CLOEXEC), draft);
    for (const struct dirent *item; (item = readdir(listing));) {
        struct image image = image_of(from, item->d_name);
        if (item->d_name[0] == '.' || !(S_ISDIR(image.mode) || S_ISREG(image.mode)))
            continue;
        ensure(&image);
        must(symlinkat(image.path, to, item->d_name), item->d_name);
    }
    close(to);
    closedir(listing);
}

static void copy_file(int from, const char *draft)
{
    struct stat status;
    int to = must(open(draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600), draft);
    while (must((int)sendfile(to, from, NULL, 1 << 30), draft) > 0)
        continue;
    must(fstat(from, &status), draft);
    must(futimens(to, (struct timespec[]){status.st_atim, status.st_mtim}), draft);
    close(to);
    close(from);
}

/* The image changes in one step, since the process may be killed at any moment. */
static int record(int fd)
{
    static _Atomic int drafts;
    char link[32], draft[PATH_MAX];
    snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
    snprintf(draft, sizeof draft, "%s/draft-%d-%d", getenv("POWER"), getpid(), drafts++);
    struct image image = image_of(fd, "");
    int from = must(open(link, O_RDONLY | O_CLOEXEC), link);
    (S_ISDIR(image.mode) ? copy_directory : copy_file)(from, draft);
    ensure(&image);
    return must(renameat2(AT_FDCWD, draft, AT_FDCWD, image.path, RENAME_EXCHANGE), image.path);
}

int fsync(int fd)
{
    return getenv("POWER") ? record(fd) : NEXT(fsync)(fd);
}

int fdatasync(int fd)
{
    return getenv("POWER") ? record(fd) : NEXT(fdatasync)(fd);
}

int open(const char *path, int flags, ...)
{
    va_list arguments;
    va_start(arguments, flags);
    mode_t mode = flags & O_CREAT ? va_arg(arguments, mode_t) : 0;
    va_end(arguments);
    char other[PATH_MAX];
    if (getenv("POWER") && strcmp(path, "/proc/sys/kernel/random/boot_id") == 0) {
        snprintf(other, sizeof other, "%s/boot_id", getenv("POWER"));
        path = access(other, F_OK) == 0 ? other : path;
    }
    return NEXT(open)(path, flags, mode);
}
