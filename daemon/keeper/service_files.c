#include "daemon/keeper/service_files.h"

#include "common/base/sys.h"
#include "common/base/text.h"
#include "common/ipc/client.h"
#include "common/ipc/folder.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#define CLAIM_SUFFIX ".claim"
#define DRAFT_SUFFIX ".new"
#define OPEN_DIRECTORY (O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC)
enum { MOST_LINKS = 8 };

static bool others_may_write(const struct stat *status)
{
    return status->st_mode & (S_IWGRP | S_IWOTH);
}

/* Makes the directories of `path`, and gives the same path without links. Each step must be root's,
 * in a directory where nobody else can replace it; so what was checked stays true. */
static int make_trusted(const char *path, int links, char real[PATH_MAX], struct error *error)
{
    char steps[PATH_MAX], next[PATH_MAX], target[PATH_MAX], *rest;
    text_copy(steps, sizeof steps, path);
    if (*path == '/')
        *real = '\0';
    for (char *step = strtok_r(steps, "/", &rest); step; step = strtok_r(NULL, "/", &rest)) {
        struct stat status;
        if (!text_format(next, sizeof next, "%s/%s", real, step))
            return error_set(error, ENAMETOOLONG, "the path is too long");
        if (lstat(next, &status) < 0 && (mkdir(next, 0755) < 0 || lstat(next, &status) < 0))
            return error_system(error, "cannot make %s", next);
        if (status.st_uid != 0)
            return error_set(error, EPERM, "%s belongs to uid %u, not to root", next,
                             status.st_uid);
        if (S_ISLNK(status.st_mode)) {
            ssize_t length = readlink(next, target, sizeof target - 1);
            if (length < 0 || links == MOST_LINKS)
                return error_set(error, ELOOP, "cannot follow the link %s", next);
            target[length] = '\0';
            if (make_trusted(target, links + 1, real, error) < 0)
                return -1;
            continue;
        }
        if (!S_ISDIR(status.st_mode))
            return error_set(error, ENOTDIR, "%s is not a directory", next);
        if (others_may_write(&status) && !(status.st_mode & S_ISVTX))
            return error_set(error, EPERM, "others may replace what is in %s: chmod +t or go-w it",
                             next);
        text_copy(real, PATH_MAX, next);
    }
    return 0;
}

static int open_trusted(const char *path, char real[PATH_MAX], struct stat *status,
                        struct error *error)
{
    if (*path != '/')
        return error_set(error, EPERM, "the service needs an absolute path");
    if (make_trusted(path, 0, real, error) < 0)
        return -1;
    int fd = realpath(path, real) ? open(real, OPEN_DIRECTORY) : -1;
    if (fd >= 0 && fstat(fd, status) < 0)
        sys_close(&fd);
    return fd < 0 ? error_system(error, "cannot open %s", path) : fd;
}

/* Puts a new directory in the place of `name`, in one step. Returns 1 if that displaced something,
 * which is then named `aside`. */
static int swap_in(int directory, const char *name, const char *aside)
{
    enum { TRIES = 1000 };
    if (mkdirat(directory, aside, 0700) < 0)
        return -1;
    for (int i = 0; i < TRIES && fchmodat(directory, aside, 0755, 0) == 0; i++) {
        if (renameat2(directory, aside, directory, name, RENAME_NOREPLACE) == 0)
            return 0;
        if (renameat2(directory, aside, directory, name, RENAME_EXCHANGE) == 0)
            return 1;
    }
    unlinkat(directory, aside, AT_REMOVEDIR);
    return -1;
}

/* In a shared directory anyone can take the name first. To refuse would let them stop the service,
 * so what they left is renamed, unopened. Where the file system cannot exchange two names, the
 * caller makes the directory afterwards. */
static void take_name(int directory, const char *path)
{
    const char *name = SERVICE_SHARED_NAME;
    struct stat status = {0};
    char aside[64];
    bool taken = fstatat(directory, name, &status, AT_SYMLINK_NOFOLLOW) == 0;
    if (taken ? status.st_uid == 0 && S_ISDIR(status.st_mode) : errno != ENOENT)
        return;
    text_format(aside, sizeof aside, "not-%s-%016" PRIx64, name, sys_random_id());
    int result = swap_in(directory, name, aside);
    if (result > 0 || (result < 0 && taken && renameat(directory, name, directory, aside) == 0))
        say(SAY_WARN, "%s/%s was not the service's (owner: uid %u); it is now named %s", path, name,
            status.st_uid, aside);
}

static int open_spool(struct service_files *files, const char *configured, struct error *error)
{
    struct stat status = {0};
    char inner[PATH_MAX];
    if ((files->spool = open_trusted(configured, files->spool_path, &status, error)) < 0)
        return -1;
    if (others_may_write(&status)) {
        take_name(files->spool, files->spool_path);
        sys_close(&files->spool);
        if (!text_format(inner, sizeof inner, "%s/%s", files->spool_path, SERVICE_SHARED_NAME))
            return error_set(error, ENAMETOOLONG, "the path is too long");
        if ((files->spool = open_trusted(inner, files->spool_path, &status, error)) < 0)
            return -1;
    }
    if (others_may_write(&status) || !(status.st_mode & S_IXOTH))
        return error_set(error, EPERM, "users must be able to enter %s, but not to write there",
                         files->spool_path);
    return 0;
}

/* Any user can open the public lock file, and so could hold it against the next start. Services
 * therefore exclude each other by a file that only root can open. */
static int claim_socket(struct service_files *files, int directory, const char *name,
                        struct error *error)
{
    char claim[PATH_MAX];
    text_format(claim, sizeof claim, "%s" CLAIM_SUFFIX, name);
    files->claim = openat(directory, claim, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
    if (files->claim >= 0 && flock(files->claim, LOCK_EX | LOCK_NB) == 0)
        return 0;
    return errno == EWOULDBLOCK ? error_set(error, EBUSY, "a service already runs there")
                                : error_system(error, "cannot lock %s", claim);
}

/* The socket is open to all before it gets its name. Jobs wait for a socket that is missing or
 * dead, but fail at one that denies them. */
static int open_listener(struct service_files *files, int directory, const char *name,
                         struct error *error)
{
    char draft[PATH_MAX];
    text_format(draft, sizeof draft, "%s" DRAFT_SUFFIX, name);
    if ((files->listener = socket_listen(directory, draft)) < 0 ||
        fchmodat(directory, draft, 0666, 0) < 0 || renameat(directory, draft, directory, name) < 0)
        return error_system(error, "cannot listen");
    return 0;
}

/* The public lock file is a new one at each start, locked and complete before it gets its name. */
static int announce(struct service_files *files, int directory, const char *name,
                    struct error *error)
{
    char draft[PATH_MAX], lock[PATH_MAX], text[PATH_MAX + 32];
    text_format(draft, sizeof draft, "%s" DRAFT_SUFFIX, name);
    text_format(lock, sizeof lock, "%s" SERVICE_LOCK_SUFFIX, name);
    text_format(text, sizeof text, "%d\n%s\n", getpid(), files->spool_path);
    if (unlinkat(directory, draft, 0) < 0 && errno != ENOENT)
        return error_system(error, "cannot remove %s", draft);
    files->lock = openat(directory, draft, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (files->lock < 0 || flock(files->lock, LOCK_EX | LOCK_NB) < 0 ||
        sys_write_at(files->lock, text, strlen(text), 0) < 0 || fchmod(files->lock, 0644) < 0 ||
        renameat(directory, draft, directory, lock) < 0)
        return error_system(error, "cannot write %s", lock);
    return 0;
}

/* Returns the socket's directory, once no other service can use the socket. */
static int reserve_socket(struct service_files *files, const char *socket, const char *name,
                          struct error *error)
{
    char parent[PATH_MAX], real[PATH_MAX];
    struct stat status = {0}, old;
    text_format(parent, sizeof parent, "%.*s", (int)(name - socket), socket);
    int directory = open_trusted(parent, real, &status, error);
    if (directory < 0)
        return -1;
    if (others_may_write(&status))
        error_set(error, EPERM, "others may write to %s, and could take the name", real);
    else if (!*name ||
             (fstatat(directory, name, &old, AT_SYMLINK_NOFOLLOW) == 0 && !S_ISSOCK(old.st_mode)))
        error_set(error, EPERM, "something that is not a socket has that name");
    else if (claim_socket(files, directory, name, error) == 0)
        return directory;
    sys_close(&directory);
    return -1;
}

/* The claim comes first, so that a second service never touches the spool. */
int service_files_open(struct service_files *files, const struct settings *settings,
                       struct error *error)
{
    umask(022);
    const char *slash = strrchr(settings->socket, '/');
    const char *name = slash ? slash + 1 : settings->socket;
    int directory = reserve_socket(files, settings->socket, name, error), result = 0;
    if (directory >= 0 && open_spool(files, settings->spool, error) < 0)
        result = error_wrap(error, "spool %s", settings->spool);
    else if (directory < 0 || open_listener(files, directory, name, error) < 0 ||
             announce(files, directory, name, error) < 0)
        result = error_wrap(error, "socket %s", settings->socket);
    sys_close(&directory);
    return result;
}

/* Else a user who locked the old file would make jobs wait for a service that has gone. */
void service_files_withdraw(const struct service_files *files)
{
    if (ftruncate(files->lock, 0) < 0)
        say(SAY_WARN, "cannot empty the socket's lock file: %s", strerror(errno));
}

static struct short_text folder_name(uid_t uid)
{
    struct short_text name;
    text_format(name.text, sizeof name.text, SERVICE_FOLDER_FORMAT, uid);
    return name;
}

int service_files_make_folder(const struct service_files *files, uid_t uid, char path[PATH_MAX],
                              struct error *error)
{
    struct short_text name = folder_name(uid);
    struct stat status;
    if (!text_format(path, PATH_MAX, "%s/%s", files->spool_path, name.text))
        return error_set(error, ENAMETOOLONG, "the spool's path is too long");
    if (mkdirat(files->spool, name.text, 0700) < 0 && errno != EEXIST)
        return error_system(error, "cannot make %s", path);
    int folder = openat(files->spool, name.text, OPEN_DIRECTORY), result = 0;
    if (folder < 0 || fstat(folder, &status) < 0)
        result = error_system(error, "cannot open %s", path);
    else if (status.st_uid != uid && status.st_uid != 0)
        result = error_set(error, EPERM, "%s belongs to uid %u", path, status.st_uid);
    else if (fchmod(folder, 0700) < 0 || fchown(folder, uid, (gid_t)-1) < 0)
        result = error_system(error, "cannot give %s to its user", path);
    sys_close(&folder);
    return result;
}

bool service_files_has_logs(const struct service_files *files, uid_t uid)
{
    int folder = openat(files->spool, folder_name(uid).text, OPEN_DIRECTORY);
    bool found = folder >= 0 && folder_has_logs(folder);
    sys_close(&folder);
    return found;
}

int service_files_each_with_logs(const struct service_files *files,
                                 void (*visit)(void *context, uid_t uid), void *context,
                                 struct error *error)
{
    DIR *directory = opendir(files->spool_path);
    if (!directory)
        return error_system(error, "cannot list %s", files->spool_path);
    for (struct dirent *entry; (entry = readdir(directory));) {
        const char *digits = entry->d_name + strcspn(entry->d_name, "0123456789");
        uid_t uid = (uid_t)strtoul(digits, NULL, 10);
        if (strcmp(entry->d_name, folder_name(uid).text) == 0 && service_files_has_logs(files, uid))
            visit(context, uid);
    }
    closedir(directory);
    return 0;
}
