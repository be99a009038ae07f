/* A guard compares names, so a call on another file costs no operation on a file server. Only where
 * the last names agree and the paths do not, it examines the directory, which may be the same one
 * behind a link. */
#include "interpose/file/guard.h"

#include "common/base/text.h"
#include "interpose/file/await_ledger.h"
#include "interpose/file/closed.h"
#include "interpose/mpi/names.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>

struct posix_call {
    int directory;
    const char *path;
    unsigned flags; /* enum guard_flag */
    bool refused;
    char absolute[PATH_MAX];
};

static bool covers(const struct posix_call *call, const char *path)
{
    size_t length = strlen(call->absolute);
    return strncmp(call->absolute, path, length) == 0 &&
           (!path[length] || (path[length] == '/' && (call->flags & GUARD_TREE)));
}

static bool is_named(const struct closed *closed, const void *call)
{
    return closed->guarded && (covers(call, closed->file.path) || covers(call, closed->file.alias));
}

/* Also if the name is the same and the directory is, by another path. */
static bool is_meant(const struct closed *closed, const void *key)
{
    const struct posix_call *call = key;
    if (!closed->guarded || is_named(closed, key))
        return closed->guarded;
    if (strcmp(strrchr(call->absolute, '/'), strrchr(closed->file.path, '/')) != 0)
        return false;
    char parent[PATH_MAX];
    struct stat status;
    const char *slash = strrchr(call->path, '/');
    text_format(parent, sizeof parent, "%.*s.", slash ? (int)(slash - call->path) + 1 : 0,
                call->path);
    return fstatat(call->directory, parent, &status, 0) == 0 &&
           status.st_dev == closed->file.device && status.st_ino == closed->directory_inode;
}

static void lift(struct closed *closed, void *context)
{
    (void)context;
    closed->guarded = false;
}

void guard_lift(const struct pfs_file *file)
{
    closed_each(closed_is_file, file, lift, NULL);
}

void guard_lift_name(const char *absolute_path)
{
    struct posix_call call = {0};
    text_copy(call.absolute, sizeof call.absolute, absolute_path);
    closed_each(is_named, &call, lift, NULL);
}

/* May run in any thread, so it calls no MPI. A failure stays until the program drops the file. */
static void await_all_nodes(struct closed *closed, void *context)
{
    struct posix_call *call = context;
    const struct pfs_file *file = &closed->file;
    struct ledger_wait wait = {.location = &file->ledger,
                               .goal = GOAL_SETTLED,
                               .open_id = file->open_id,
                               .timeout_ms = file->timeout_ms};
    struct error error;
    (void)await_ledger(&wait, NULL, file->path, "a call on the closed file", &error);
    if (!error.code) {
        closed_release(closed);
        return;
    }
    say_once(SAY_ERROR, "%s is incomplete: %s", file->path, error.text);
    if (call->flags & GUARD_CONTENT)
        call->refused = true;
    else if (call->flags & GUARD_DROPS)
        closed->guarded = false;
}

int guard_call(int directory, const char *path, unsigned flags)
{
    struct posix_call call;
    call.directory = directory;
    call.path = path;
    call.flags = flags;
    call.refused = false;
    if (unguarded || !*path || !name_absolute(directory, path, call.absolute))
        return 0;
    closed_each(is_meant, &call, await_all_nodes, &call);
    return call.refused ? EIO : 0;
}
