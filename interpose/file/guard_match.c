/* An open file is compared by its inode, since any rank may have renamed it. That costs a look at
 * the path, which the call itself then finds cached.
 *
 * A closed file is compared by name, so that a call on another costs no operation on a file server.
 * Only where the last names agree and the paths do not, the directory is examined, since it may be
 * the same one behind a link. */
#include "interpose/file/guard_match.h"

#include "common/base/path.h"
#include "common/base/sys.h"
#include "common/base/text.h"
#include "interpose/mpi/names.h"

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <unistd.h>

static bool identify(int directory, const char *path, int flags, struct stat *status)
{
    struct statx some;
    flags |= AT_EMPTY_PATH | AT_NO_AUTOMOUNT;
    if (syscall(SYS_statx, directory, path, flags | AT_STATX_DONT_SYNC,
                STATX_TYPE | STATX_INO | STATX_NLINK, &some) < 0)
        return errno != ENOENT && fstatat(directory, path, status, flags) == 0;
    status->st_dev = makedev(some.stx_dev_major, some.stx_dev_minor);
    status->st_ino = some.stx_ino;
    status->st_mode = some.stx_mode;
    status->st_nlink = some.stx_nlink;
    return true;
}

static void examine(struct subject *subject)
{
    const struct posix_file *given = subject->given;
    struct stat status;
    int flags = given->flags & (GUARD_MOVES | GUARD_UNLINKS) ? AT_SYMLINK_NOFOLLOW : 0;
    if (!subject->examined &&
        identify(given->directory, given->path ? given->path : "", flags, &status)) {
        subject->device = status.st_dev;
        subject->inode = status.st_ino;
        subject->mode = status.st_mode;
        subject->links = (uint32_t)status.st_nlink;
    }
    subject->examined = true;
}

bool subject_of_descriptor(struct subject *subject, const struct posix_file *given)
{
    *subject = (struct subject){.given = given};
    examine(subject);
    return S_ISREG(subject->mode);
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
    return identify(given->directory, parent, 0, &named) &&
           identify(file->ledger.directory, "", 0, &known) && named.st_dev == known.st_dev &&
           named.st_ino == known.st_ino;
}

static bool has_inode_of(const struct subject *subject, const struct pfs_file *file)
{
    return subject->inode == file->inode && subject->device == file->device;
}

bool subject_is_open(struct subject *subject, const struct pfs_file *file)
{
    examine(subject);
    if (!S_ISDIR(subject->mode))
        return has_inode_of(subject, file);
    return covers(subject, file->path) || covers(subject, file->alias);
}

bool subject_is_closed(const struct subject *subject, const struct pfs_file *file)
{
    if (!subject->absolute)
        return has_inode_of(subject, file);
    return covers(subject, file->path) || covers(subject, file->alias) ||
           (strcmp(strrchr(subject->absolute, '/'), strrchr(file->path, '/')) == 0 &&
            is_in_directory_of(subject->given, file));
}

bool subject_is_beside(const struct subject *subject, const struct pfs_file *file)
{
    return is_in_directory_of(subject->given, file);
}

static bool is_parent(const struct subject *subject, const char *path)
{
    const char *rest = rest_of(subject, path);
    return rest && rest == strrchr(path, '/');
}

__attribute__((noinline)) static bool matches_parent(const char *pattern, const char *path)
{
    char parents[2][PATH_MAX];
    text_copy(parents[0], (size_t)(path_last_name(pattern) - pattern) + 1, pattern);
    text_copy(parents[1], (size_t)(path_last_name(path) - path) + 1, path);
    return fnmatch(parents[0], parents[1], FNM_PATHNAME) == 0;
}

bool subject_surrounds(const struct subject *subject, const struct pfs_file *file)
{
    unsigned flags = subject->given->flags;
    if (flags & GUARD_MATCHES)
        return subject->absolute && (matches_parent(subject->absolute, file->path) ||
                                     matches_parent(subject->absolute, file->alias));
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
