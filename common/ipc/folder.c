#include "common/ipc/folder.h"

#include "common/base/sys.h"
#include "common/base/text.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

int folder_path(const char *spool, char path[PATH_MAX], struct error *error)
{
    return folder_path_of(geteuid(), spool, path, error);
}

int folder_path_of(uid_t user, const char *spool, char path[PATH_MAX], struct error *error)
{
    char host[HOST_SIZE], here[PATH_MAX] = "";
    sys_host_name(host);
    for (char *slash; (slash = strchr(host, '/'));)
        *slash = '_';
    if (*spool != '/' && !getcwd(here, sizeof here))
        return error_system(error, "cannot resolve the spool %s", spool);
    int length = (int)strlen(spool);
    while (length > 0 && spool[length - 1] == '/')
        length--;
    if (!text_format(path, PATH_MAX, "%s%s%.*s/spillway-%u-%s", here, *here ? "/" : "", length,
                     spool, user, host))
        return error_set(error, ENAMETOOLONG, "the spool's name is too long");
    return 0;
}

bool folder_numbered(const char *first, int number, char path[PATH_MAX])
{
    return number ? text_format(path, PATH_MAX, "%s+%d", first, number)
                  : text_copy(path, PATH_MAX, first);
}

int folder_first(const char *path, char first[PATH_MAX])
{
    text_copy(first, PATH_MAX, path);
    char *plus = strrchr(first, '+'), *end = NULL;
    long number = plus ? strtol(plus + 1, &end, 10) : 0;
    if (number <= 0 || number >= MOST_FOLDERS || *end)
        return 0;
    *plus = '\0';
    return (int)number;
}

static int make_folder(const char *path, struct error *error)
{
    char spool[PATH_MAX];
    text_copy(spool, sizeof spool, path);
    char *slash = strrchr(spool, '/');
    if (slash && slash != spool) {
        *slash = '\0';
        if (sys_make_directories(spool, 0755) < 0)
            return error_system(error, "cannot make the spool %s", spool);
    }
    if (mkdir(path, 0700) < 0 && errno != EEXIST)
        return error_system(error, "cannot make %s", path);
    return 0;
}

int folder_open(const char *path, bool create, struct error *error)
{
    const int flags = O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC;
    int folder = open(path, flags);
    if (folder < 0 && errno == ENOENT && create) {
        if (make_folder(path, error) < 0)
            return -1;
        folder = open(path, flags);
    }
    struct stat status;
    if (folder < 0 || fstat(folder, &status) < 0)
        error_system(error, "cannot use the spool folder %s", path);
    else if (status.st_uid != geteuid())
        error_set(error, EPERM, "the spool folder %s belongs to another user (%u)", path,
                  status.st_uid);
    else if (status.st_mode & 077)
        error_set(error, EPERM, "the spool folder %s is open to other users; its mode must be 700",
                  path);
    else
        return folder;
    sys_close(&folder);
    return -1;
}

int folder_lock(int folder, const char *name)
{
    /* tmpfiles.d(5): a cleaner skips a locked folder, and itself locks one while it is inside. */
    if (flock(folder, LOCK_SH) < 0)
        return -1;
    int fd = openat(folder, name, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
    if (fd < 0)
        return -1;
    /* Someone who only looks holds it shared, for an instant. */
    while (flock(fd, LOCK_EX | LOCK_NB) < 0) {
        if (errno != EWOULDBLOCK || flock(fd, LOCK_SH | LOCK_NB) < 0 || flock(fd, LOCK_UN) < 0) {
            sys_close(&fd);
            return -1;
        }
        sys_sleep_ms(1 + (int64_t)(sys_random_id() % 4));
    }
    /* The pid is only a courtesy: a full disk must not keep a daemon from draining. */
    char pid[16];
    text_format(pid, sizeof pid, "%-10d\n", getpid());
    (void)sys_write_at(fd, pid, strlen(pid), 0);
    return fd;
}

static bool is_locked(int folder, const char *name)
{
    int fd = openat(folder, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    bool locked = fd >= 0 && flock(fd, LOCK_SH | LOCK_NB) < 0 && errno == EWOULDBLOCK;
    sys_close(&fd);
    return locked;
}

bool folder_is_served(int folder)
{
    return is_locked(folder, FOLDER_KEEPER_LOCK) || is_locked(folder, FOLDER_DAEMON_LOCK);
}

static DIR *list(int folder, const char *name)
{
    int fd = openat(folder, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    DIR *listing = fd < 0 ? NULL : fdopendir(fd);
    if (!listing)
        sys_close(&fd);
    return listing;
}

void folder_drop_spares(int folder)
{
    DIR *listing = list(folder, FOLDER_FREE);
    if (!listing)
        return;
    for (const struct dirent *item; (item = readdir(listing));)
        (void)unlinkat(dirfd(listing), item->d_name, 0);
    closedir(listing);
}

bool folder_has_logs(int folder)
{
    DIR *listing = list(folder, FOLDER_FILES);
    if (!listing)
        return false;
    const struct dirent *item;
    while ((item = readdir(listing)) && item->d_name[0] == '.')
        continue;
    bool found = item != NULL;
    closedir(listing);
    return found;
}

static bool control_is_valid(int fd)
{
    struct control control;
    return sys_read_at(fd, &control, sizeof control, 0) == sizeof control &&
           stamp_check(&control.stamp, CONTROL_STAMPED, CONTROL_MAGIC, CONTROL_VERSION) ==
               STAMP_VALID;
}

/* In place, since other processes may have it mapped. */
static int control_reset(int fd)
{
    if (flock(fd, LOCK_EX) < 0)
        return -1;
    struct control control = {.node_id = sys_random_id()};
    stamp_seal(&control.stamp, CONTROL_STAMPED, CONTROL_MAGIC, CONTROL_VERSION);
    if (!control_is_valid(fd) && sys_write_at(fd, &control, sizeof control, 0) < 0)
        return -1;
    return flock(fd, LOCK_UN);
}

int control_open(int folder, struct error *error)
{
    int fd = openat(folder, FOLDER_CONTROL, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
    if (fd >= 0 && (control_is_valid(fd) || control_reset(fd) == 0))
        return fd;
    error_system(error, "cannot set up the spool's control file");
    sys_close(&fd);
    return -1;
}

int control_count_claim(int folder, struct error *error)
{
    int fd = control_open(folder, error), result = -1;
    if (fd < 0)
        return -1;
    uint32_t claims = 0;
    if (sys_read_at(fd, &claims, sizeof claims, sizeof(struct control)) >= 0)
        result = sys_write_at(fd, &(uint32_t){claims + 1}, sizeof claims, sizeof(struct control));
    if (result < 0)
        error_system(error, "cannot write the spool's control file");
    sys_close(&fd);
    return result;
}

struct control *control_map(int fd, struct error *error)
{
    if (!control_is_valid(fd)) {
        error_set(error, EBADMSG, "the spool's control file is damaged or of another version");
        return NULL;
    }
    void *control = mmap(NULL, sizeof(struct control), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (control != MAP_FAILED)
        return control;
    error_system(error, "cannot map the spool's control file");
    return NULL;
}
