/* Remembers files that were closed early: to report their outcome, and to guard them against the
 * process's own POSIX calls.
 *
 * A guard compares names, so a call on another file costs no operation on a file server. Only where
 * the last names agree and the paths do not, it examines the directory, which may be the same one
 * behind a link. */
#include "interpose/file/early.h"

#include "common/base/sys.h"
#include "common/base/text.h"
#include "interpose/file/waiting.h"
#include "interpose/mpi/names.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MOST_FILES = 128 };

/* One stays in its place in the list until no thread waits on it. */
struct closed {
    TAILQ_ENTRY(closed) link;
    int users;
    bool guarded; /* some node may still be draining */
    bool owed;    /* this node's outcome is still to be reported */
    bool spread;  /* over several nodes */
    struct error failure;
    char path[PATH_MAX], alias[PATH_MAX];
    uint64_t device, inode, directory_inode;
    struct ledger_location location;
    uint64_t open_id, entry;
    uint32_t node;
    struct place place;
    int64_t timeout_ms;
    struct waiting waiting;
};

static TAILQ_HEAD(, closed) files = TAILQ_HEAD_INITIALIZER(files);
static int file_count;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static guard_function guard;

static void tidy_and_unlock(void)
{
    bool guarded = false;
    for (struct closed *file = TAILQ_FIRST(&files), *next; file; file = next) {
        next = TAILQ_NEXT(file, link);
        guarded |= file->guarded;
        if (file->guarded || file->owed || file->users > 0)
            continue;
        TAILQ_REMOVE(&files, file, link);
        file_count--;
        sys_close(&file->location.directory);
        free(file);
    }
    bridge->guard = guarded ? guard : NULL;
    pthread_mutex_unlock(&lock);
}

/* Calls `visit` for each file that `matches`, with the lock released. */
static void each(bool (*matches)(const struct closed *file, const void *key), const void *key,
                 void (*visit)(struct closed *file, void *context), void *context)
{
    unguarded++;
    pthread_mutex_lock(&lock);
    struct closed *file;
    TAILQ_FOREACH(file, &files, link) {
        if (matches && !matches(file, key))
            continue;
        file->users++;
        pthread_mutex_unlock(&lock);
        visit(file, context);
        pthread_mutex_lock(&lock);
        file->users--;
    }
    tidy_and_unlock();
    unguarded--;
}

static bool is_gone(const struct closed *file)
{
    return faccessat(file->location.directory, file->location.name, F_OK, AT_EACCESS) < 0 &&
           errno == ENOENT;
}

static void tick(void *context, const struct message *progress)
{
    struct closed *file = context;
    team_progress(&(struct team){.comm = MPI_COMM_NULL});
    if (progress && file->waiting.together)
        waiting_tell(&file->waiting, file->path, progress->progress.pending_bytes, NULL);
}

/* A daemon forgets a file that it has finished, but so does one whose logs were thrown away. */
static void check_page(struct closed *file)
{
    struct ledger ledger;
    struct ledger_page page;
    struct error ignored;
    if (ledger_open(&file->location, &ledger, &ignored) < 0)
        return;
    if (ledger.header.open_id == file->open_id &&
        ledger_read_page(&ledger, file->node, &page, &ignored) == 0 && page.state != NODE_DONE)
        error_set(&file->failure, EIO, "its logs are gone from %s, undrained", file->place.path);
    ledger_close(&ledger);
}

static void await_outcome(struct closed *file)
{
    struct message request, reply;
    struct client client;
    struct error error;
    message_init(&request, MESSAGE_AWAIT);
    request.entry = file->entry;
    client_init(&client, &file->place, file->timeout_ms);
    client.tick = tick;
    client.context = file;
    file->waiting.began_ms = now_ms();
    if (client_ask(&client, CLIENT_START, &request, &reply, &error) < 0)
        file->failure = error;
    else if (reply.flags & FLAG_UNKNOWN)
        check_page(file);
    else if (reply.code)
        error_set(&file->failure, reply.code, "%s", reply.text);
}

/* The mount may have cached the size from before the other nodes were done. */
static void release(struct closed *file)
{
    int fd =
        file->guarded && file->spread
            ? openat(file->location.directory, strrchr(file->path, '/') + 1, O_PATH | O_CLOEXEC)
            : -1;
    if (fd >= 0)
        (void)sys_fresh_size(fd);
    sys_close(&fd);
    file->guarded = false;
}

/* A ledger that has gone was finished by all nodes, or was given up by someone who was told. */
static void reap(struct closed *file, void *context)
{
    (void)context;
    if (file->failure.code || !is_gone(file))
        return;
    release(file);
    file->owed = false;
}

bool early_has_room(void)
{
    if (file_count >= MOST_FILES / 8)
        each(NULL, NULL, reap, NULL);
    return file_count < MOST_FILES;
}

void early_add(struct handle *handle, bool awaited)
{
    struct closed *file = calloc(1, sizeof *file);
    struct stat directory = {0};
    if (!file) {
        say(SAY_ERROR, "%s: out of memory; use `spillway wait` to learn its outcome", handle->path);
        return;
    }
    (void)fstat(handle->location.directory, &directory);
    *file = (struct closed){
        .guarded = true,
        .owed = awaited,
        .spread = handle_is_spread(handle),
        .device = handle->device,
        .inode = handle->inode,
        .directory_inode = directory.st_ino,
        .location = handle->location,
        .open_id = handle->open_id,
        .entry = handle->link.entry,
        .node = handle->team.node,
        .place = handle->link.client.place,
        .timeout_ms = handle->settings.timeout_ms,
        .waiting = {.what = "MPI_Finalize or open", .together = handle->team.rank == 0}};
    handle->location.directory = -1;
    text_copy(file->path, sizeof file->path, handle->path);
    text_copy(file->alias, sizeof file->alias, handle->alias);
    pthread_mutex_lock(&lock);
    TAILQ_INSERT_TAIL(&files, file, link);
    file_count++;
    tidy_and_unlock();
}

static bool is_same_file(const struct closed *file, const void *key)
{
    const struct handle *handle = key;
    return file->device == handle->device && file->inode == handle->inode;
}

static void settle(struct closed *file, void *context)
{
    struct error *error = context;
    if (file->owed && !file->failure.code)
        await_outcome(file);
    if (file->owed && file->failure.code)
        *error = file->failure;
    file->owed = false;
}

int early_settle(const struct handle *handle, struct error *error)
{
    error->code = 0;
    each(is_same_file, handle, settle, error);
    return error->code ? error_wrap(error, "its last close has failed") : 0;
}

static bool is_owed(const struct closed *file, const void *key)
{
    (void)key;
    return file->owed;
}

struct finish {
    int class;
    bool waited;
};

static void finish(struct closed *file, void *context)
{
    struct finish *result = context;
    if (!file->failure.code)
        await_outcome(file);
    file->owed = false;
    result->waited = true;
    if (!file->failure.code)
        return;
    /* On every rank that knows, since the first to raise it may end the job. */
    say(SAY_ERROR, "%s: %s", file->path, file->failure.text);
    if (result->class == MPI_SUCCESS)
        result->class = mpi_class_of(file->failure.code);
}

int early_finish(bool *waited)
{
    struct finish result = {MPI_SUCCESS, false};
    each(is_owed, NULL, finish, &result);
    *waited |= result.waited;
    return result.class;
}

struct target {
    int directory;
    const char *path;
    unsigned flags;
    bool refused;
    char absolute[PATH_MAX];
};

static bool covers(const struct target *target, const char *path)
{
    size_t length = strlen(target->absolute);
    return strncmp(target->absolute, path, length) == 0 &&
           (!path[length] || (path[length] == '/' && (target->flags & GUARD_TREE)));
}

static bool is_named(const struct closed *file, const void *key)
{
    const struct target *target = key;
    return file->guarded && (covers(target, file->path) || covers(target, file->alias));
}

/* Also if the name is the same and the directory is, by another path. */
static bool is_meant(const struct closed *file, const void *key)
{
    const struct target *target = key;
    if (!file->guarded || is_named(file, key))
        return file->guarded;
    if (strcmp(strrchr(target->absolute, '/'), strrchr(file->path, '/')) != 0)
        return false;
    char parent[PATH_MAX];
    struct stat status;
    const char *slash = strrchr(target->path, '/');
    text_format(parent, sizeof parent, "%.*s.", slash ? (int)(slash - target->path) + 1 : 0,
                target->path);
    return fstatat(target->directory, parent, &status, 0) == 0 && status.st_dev == file->device &&
           status.st_ino == file->directory_inode;
}

static void forget(struct closed *file, void *context)
{
    (void)context;
    file->guarded = false;
}

void early_reopened(const struct handle *handle)
{
    each(is_same_file, handle, forget, NULL);
}

void early_forget(const char *absolute_path)
{
    struct target target = {0};
    text_copy(target.absolute, sizeof target.absolute, absolute_path);
    each(is_named, &target, forget, NULL);
}

/* May run in any thread, so it calls no MPI. A failure stays until the program drops the file. */
static void await_all_nodes(struct closed *file, void *context)
{
    struct target *target = context;
    struct ledger_wait wait = {.location = &file->location,
                               .goal = GOAL_SETTLED,
                               .open_id = file->open_id,
                               .timeout_ms = file->timeout_ms};
    struct error error;
    (void)waiting_on_ledger(&wait, NULL, file->path, "a call on the closed file", &error);
    if (!error.code) {
        release(file);
        return;
    }
    say_once(SAY_ERROR, "%s is incomplete: %s", file->path, error.text);
    if (target->flags & GUARD_CONTENT)
        target->refused = true;
    else if (target->flags & GUARD_DROPS)
        file->guarded = false;
}

static int guard(int directory, const char *path, unsigned flags)
{
    struct target target;
    target.directory = directory;
    target.path = path;
    target.flags = flags;
    target.refused = false;
    if (unguarded || !*path || !name_absolute(directory, path, target.absolute))
        return 0;
    each(is_meant, &target, await_all_nodes, &target);
    return target.refused ? EIO : 0;
}
