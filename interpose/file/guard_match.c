/* A path is compared by name, so a call on another file costs no operation on a file server. Only
 * where the last names agree and the paths do not, the directory is examined, since it may be the
 * same one behind a link. A descriptor is compared by its inode, which the client knows. */
#include "interpose/file/guard_match.h"

#include "common/base/sys.h"
#include "common/base/text.h"
#include "interpose/mpi/names.h"

#include <fcntl.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <unistd.h>

static bool identify(int directory, const char *path, struct stat *status)
{
    struct statx some;
    if (syscall(SYS_statx, directory, path, AT_EMPTY_PATH | AT_STATX_DONT_SYNC,
                STATX_TYPE | STATX_INO, &some) < 0)
        return fstatat(directory, path, status, AT_EMPTY_PATH) == 0;
    status->st_dev = makedev(some.stx_dev_major, some.stx_dev_minor);
    status->st_ino = some.stx_ino;
    status->st_mode = some.stx_mode;
    return true;
}

bool subject_of_descriptor(struct subject *subject, const struct posix_file *given)
{
    struct stat status;
    if (!identify(given->directory, "", &status) || !S_ISREG(status.st_mode))
        return false;
    *subject = (struct subject){.given = given, .device = status.st_dev, .inode = status.st_ino};
    return true;
}

bool subject_of_path(struct subject *subject, const struct posix_file *given,
                     char absolute[PATH_MAX])
{
    bool named = name_absolute(given->directory, given->path, absolute);
    *subject = (struct subject){.given = given, .absolute = named ? absolute : NULL};
    return named;
}

/* The rest of `path` after the subject's: "" or "/...". NULL if it is neither that nor below it. */
static const char *rest_of(const struct subject *subject, const char *path)
{
    size_t length = strcmp(subject->absolute, "/") == 0 ? 0 : strlen(subject->absolute);
    bool within =
        strncmp(subject->absolute, path, length) == 0 && (!path[length] || path[length] == '/');
    return within ? path + length : NULL;
}

static bool covers(const struct subject *subject, const char *path)
{
    const char *rest = rest_of(subject, path);
    return rest && (!*rest || (subject->given->flags & GUARD_TREE));
}

/* Its large frame must stay out of the way of a descriptor, which a small signal stack may bring.
 */
__attribute__((noinline)) static bool is_in_directory_of(const struct posix_file *given,
                                                         const struct pfs_file *file)
{
    char parent[PATH_MAX];
    struct stat named, known;
    const char *slash = strrchr(given->path, '/');
    text_format(parent, sizeof parent, "%.*s.", slash ? (int)(slash - given->path) + 1 : 0,
                given->path);
    return identify(given->directory, parent, &named) &&
           identify(file->ledger.directory, "", &known) && named.st_dev == known.st_dev &&
           named.st_ino == known.st_ino;
}

bool subject_is(const struct subject *subject, const struct pfs_file *file)
{
    if (!subject->absolute)
        return subject->inode == file->inode && subject->device == file->device;
    return covers(subject, file->path) || covers(subject, file->alias) ||
           (strcmp(strrchr(subject->absolute, '/'), strrchr(file->path, '/')) == 0 &&
            is_in_directory_of(subject->given, file));
}

static bool is_parent(const struct subject *subject, const char *path)
{
    const char *rest = rest_of(subject, path);
    return rest && rest == strrchr(path, '/');
}

bool subject_surrounds(const struct subject *subject, const struct pfs_file *file)
{
    unsigned flags = subject->given->flags;
    return (flags & GUARD_SPAWNS) ||
           ((flags & GUARD_LISTS) && subject->absolute &&
            (is_parent(subject, file->path) || is_parent(subject, file->alias)));
}

void subject_move(const struct subject *subject, const char *new_name, struct pfs_file *file)
{
    char name[PATH_MAX];
    const char *rest = rest_of(subject, file->alias);
    rest = rest ? rest : rest_of(subject, file->path);
    text_format(name, sizeof name, "%s%s", new_name, rest ? rest : "");
    text_copy(file->alias, sizeof file->alias, name);
    text_copy(file->path, sizeof file->path, sys_path_of(file->fd, name) == 0 ? name : file->alias);
}
