#include "common/ledger/location.h"

#include "common/base/filesystem.h"
#include "common/base/sys.h"
#include "common/base/text.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <unistd.h>

int ledger_locate(const char *target, struct ledger_location *location, char resolved[PATH_MAX],
                  struct error *error)
{
    char path[PATH_MAX], parent[PATH_MAX];
    location->directory = -1;
    if (!realpath(target, path) && (errno != ENOENT || !text_copy(path, sizeof path, target)))
        return error_system(error, "%s", target);
    char *slash = strrchr(path, '/');
    const char *name = slash ? slash + 1 : path;
    if (slash)
        *slash = '\0';
    location->directory = open(!slash ? "." : *path ? path : "/", O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (location->directory < 0 || (resolved && sys_path_of(location->directory, parent) < 0)) {
        sys_close(&location->directory);
        return error_system(error, "%s", target);
    }
    ledger_name(name, location->name);
    if (resolved)
        text_format(resolved, PATH_MAX, "%s/%s", parent[1] ? parent : "", name);
    return 0;
}

void ledger_refresh(const struct ledger_location *location)
{
    filesystem_refresh_directory(filesystem_of(location->directory), location->directory);
}

static int name_exists(int directory, const char *name)
{
    if (faccessat(directory, name, F_OK, AT_SYMLINK_NOFOLLOW | AT_EACCESS) == 0)
        return 1;
    return errno == ENOENT ? 0 : -1;
}

/* A client may remember a name that another node has removed. */
int ledger_exists(const struct ledger_location *location)
{
    int directory = location->directory;
    ledger_refresh(location);
    int found = name_exists(directory, location->name);
    return found > 0 && filesystem_refresh_name(filesystem_of(directory), directory, location->name)
               ? name_exists(directory, location->name)
               : found;
}

/* A size or an mtime makes Lustre ask every stripe, and a ledger inherits its directory's. Not
 * libc's statx, which the library guards. */
int ledger_examine(int directory, const char *name, int flags, struct file_facts *facts)
{
    int common = AT_EMPTY_PATH | AT_SYMLINK_NOFOLLOW;
    unsigned wanted = STATX_TYPE | STATX_MODE | STATX_NLINK | STATX_UID | STATX_GID | STATX_INO;
    struct statx some;
    struct stat all;
    if (syscall(SYS_statx, directory, name, common | flags, wanted | STATX_BTIME, &some) == 0) {
        struct timespec birth = {some.stx_btime.tv_sec, some.stx_btime.tv_nsec};
        bool born = some.stx_mask & STATX_BTIME && birth.tv_sec > 0 && birth.tv_sec < UINT32_MAX;
        *facts = (struct file_facts){{some.stx_ino, born ? timespec_ns(birth) : 0},
                                     some.stx_mode,
                                     some.stx_uid,
                                     some.stx_gid,
                                     some.stx_nlink,
                                     makedev(some.stx_dev_major, some.stx_dev_minor),
                                     some.stx_blksize};
        return 0;
    }
    if (errno == ENOENT || fstatat(directory, name, &all, common) < 0)
        return -1;
    *facts = (struct file_facts){{all.st_ino, 0},        all.st_mode, all.st_uid,    all.st_gid,
                                 (uint32_t)all.st_nlink, all.st_dev,  all.st_blksize};
    return 0;
}

int ledger_examine_afresh(int directory, const char *name, struct file_facts *facts)
{
    if (ledger_examine(directory, name, 0, facts) < 0)
        return -1;
    return filesystem_refresh_name(filesystem_of(directory), directory, name)
               ? ledger_examine(directory, name, 0, facts)
               : 0;
}

int ledger_owner(const struct ledger_location *location, uint32_t *owner)
{
    struct file_facts facts;
    ledger_refresh(location);
    if (ledger_examine(location->directory, location->name, 0, &facts) < 0)
        return -1;
    *owner = facts.owner;
    return 0;
}

int ledger_examine_opened(int fd, struct file_facts *facts)
{
    return ledger_examine(fd, "", filesystem_of(fd)->open_examines ? AT_STATX_DONT_SYNC : 0, facts);
}

bool ledger_name_leads_to(int directory, const char *name, struct file_id id)
{
    struct file_facts facts;
    return *name && ledger_examine(directory, name, 0, &facts) == 0 && file_id_agrees(facts.id, id);
}

int ledger_search_by(int directory, ledger_matcher *matches, const void *key, char name[256])
{
    int fd = openat(directory, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    DIR *listing = fd < 0 ? NULL : fdopendir(fd);
    if (!listing) {
        sys_close(&fd);
        return -1;
    }
    const struct dirent *entry;
    do {
        errno = 0;
        entry = readdir(listing);
    } while (entry && !matches(fd, entry->d_name, entry->d_ino, key));
    int code = errno, found = entry ? text_copy(name, 256, entry->d_name) : code ? -1 : 0;
    closedir(listing);
    errno = code;
    return found;
}

static bool is_file(int directory, const char *name, uint64_t inode, const void *key)
{
    const struct file_id *id = key;
    return inode == id->inode && ledger_name_leads_to(directory, name, *id);
}

int ledger_search(int directory, struct file_id id, char name[256])
{
    return ledger_search_by(directory, is_file, &id, name);
}
