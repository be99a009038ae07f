#include "interpose/file/closed.h"

#include "common/base/path.h"
#include "common/base/sys.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

/* FUSE and BeeGFS trust a name for a second. */
enum { STALE_NAMES_MS = 2000 };

static TAILQ_HEAD(, closed) files = TAILQ_HEAD_INITIALIZER(files);
static _Atomic int file_count;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static bool any_guarded; /* counts once in bridge->guarded */
static _Atomic bool any_orders;

/* Frees with no lock held: a signal handler may want it while its thread is in malloc. */
static void tidy_and_unlock(void)
{
    TAILQ_HEAD(, closed) done = TAILQ_HEAD_INITIALIZER(done);
    bool guarded = false, orders = false;
    for (struct closed *closed = TAILQ_FIRST(&files), *next; closed; closed = next) {
        next = TAILQ_NEXT(closed, listed);
        bool watched =
            closed->guarded || (closed->stale_until_ms && now_ms() < closed->stale_until_ms);
        guarded |= watched;
        orders |= watched && closed->renames.orders;
        if (watched || closed->owed || closed->plan_owed || closed->users > 0)
            continue;
        TAILQ_REMOVE(&files, closed, listed);
        TAILQ_INSERT_TAIL(&done, closed, listed);
        file_count--;
    }
    bridge->guarded += guarded - any_guarded;
    any_guarded = guarded;
    any_orders = orders;
    pthread_mutex_unlock(&lock);
    for (struct closed *closed = TAILQ_FIRST(&done), *next; closed; closed = next) {
        next = TAILQ_NEXT(closed, listed);
        pfs_file_close(&closed->file);
        free(closed);
    }
}

struct closed *closed_new(struct pfs_file *file, bool multi_node)
{
    struct closed *closed = malloc(sizeof *closed);
    struct file_facts directory = {0};
    if (!closed)
        return NULL;
    (void)ledger_examine(file->ledger.directory, "", AT_STATX_DONT_SYNC, &directory);
    *closed = (struct closed){.guarded = true,
                              .file = *file,
                              .directory_device = directory.device,
                              .directory_inode = directory.id.inode,
                              .looked_ms = now_ms(),
                              .multi_node = multi_node};
    closed->file.fd = closed->file.read_fd = file->ledger.directory = -1;
    return closed;
}

void closed_add(struct closed *closed)
{
    pthread_mutex_lock(&lock);
    TAILQ_INSERT_TAIL(&files, closed, listed);
    file_count++;
    tidy_and_unlock();
}

void closed_lock(void)
{
    pthread_mutex_lock(&lock);
}

void closed_unlock(void)
{
    pthread_mutex_unlock(&lock);
}

int closed_count(void)
{
    return file_count;
}

void closed_each(bool (*matches)(const struct closed *closed, const void *key), const void *key,
                 void (*visit)(struct closed *closed, void *context), void *context)
{
    pthread_mutex_lock(&lock);
    struct closed *closed;
    TAILQ_FOREACH(closed, &files, listed) {
        if (matches && !matches(closed, key))
            continue;
        closed->users++;
        pthread_mutex_unlock(&lock);
        visit(closed, context);
        pthread_mutex_lock(&lock);
        closed->users--;
    }
    tidy_and_unlock();
}

bool closed_is_file(const struct closed *closed, const void *file)
{
    return pfs_file_is_same(&closed->file, file);
}

static bool may_be_stale(const struct closed *closed)
{
    return closed->multi_node && closed->file.filesystem->stale;
}

/* The mount may have cached the size, or bytes, from before the other nodes were done. */
void closed_refresh_as(const struct closed *closed, const char *name)
{
    const struct pfs_file *file = &closed->file;
    struct file_facts facts;
    int fd = may_be_stale(closed) ? openat(file->ledger.directory, name, O_PATH | O_CLOEXEC) : -1;
    if (fd >= 0 &&
        (ledger_examine(fd, "", AT_STATX_DONT_SYNC, &facts) < 0 || facts.id.inode == file->inode))
        pfs_file_refresh_all(file, fd);
    sys_close(&fd);
}

void closed_release(struct closed *closed)
{
    if (closed->guarded)
        closed_refresh_as(closed, path_last_name(closed->file.path));
    if (closed->guarded && closed->renames.defers && may_be_stale(closed))
        closed->stale_until_ms = now_ms() + STALE_NAMES_MS;
    closed->guarded = false;
    closed->plan_owed = closed->dropped.code;
}

/* A child often closes all descriptors, and the number may then be another file's. */
bool closed_has_directory(struct closed *closed)
{
    struct file_facts facts;
    if (ledger_examine(closed->file.ledger.directory, "", AT_STATX_DONT_SYNC, &facts) == 0
            ? facts.id.inode == closed->directory_inode
            : errno != EBADF)
        return true;
    closed->file.ledger.directory = -1;
    return closed->guarded = false;
}

bool closed_lies_in(const struct closed *closed, const struct file_facts *directory)
{
    return closed->directory_inode == directory->id.inode &&
           closed->directory_device == directory->device;
}

bool closed_any_orders(void)
{
    return any_orders;
}

static bool is_awaited_open(const struct closed *closed, const void *open_id)
{
    return closed->awaited && closed->file.open_id == *(const uint64_t *)open_id;
}

static void note_drop(struct closed *closed, void *error)
{
    closed->dropped = *(const struct error *)error;
    closed->plan_owed = true;
}

void closed_note_drop(uint64_t open_id, const struct error *error)
{
    closed_each(is_awaited_open, &open_id, note_drop, (void *)error);
}
