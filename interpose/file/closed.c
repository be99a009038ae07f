#include "interpose/file/closed.h"

#include "common/base/sys.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

static TAILQ_HEAD(, closed) files = TAILQ_HEAD_INITIALIZER(files);
static _Atomic int file_count;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static bool any_guarded; /* counts once in bridge->guarded */

/* Frees with no lock held: a signal handler may want it while its thread is in malloc. */
static void tidy_and_unlock(void)
{
    TAILQ_HEAD(, closed) done = TAILQ_HEAD_INITIALIZER(done);
    bool guarded = false;
    for (struct closed *closed = TAILQ_FIRST(&files), *next; closed; closed = next) {
        next = TAILQ_NEXT(closed, listed);
        guarded |= closed->guarded;
        if (closed->guarded || closed->owed || closed->users > 0)
            continue;
        TAILQ_REMOVE(&files, closed, listed);
        TAILQ_INSERT_TAIL(&done, closed, listed);
        file_count--;
    }
    bridge->guarded += guarded - any_guarded;
    any_guarded = guarded;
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
    struct stat directory = {0};
    if (!closed)
        return NULL;
    (void)fstat(file->ledger.directory, &directory);
    *closed = (struct closed){.guarded = true,
                              .file = *file,
                              .directory_inode = directory.st_ino,
                              .multi_node = multi_node};
    closed->file.fd = file->ledger.directory = -1;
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

/* The mount may have cached the size, or bytes, from before the other nodes were done. */
void closed_release(struct closed *closed)
{
    const struct pfs_file *file = &closed->file;
    int fd = closed->guarded && closed->multi_node && file->filesystem->stale
                 ? openat(file->ledger.directory, strrchr(file->path, '/') + 1, O_PATH | O_CLOEXEC)
                 : -1;
    if (fd >= 0)
        pfs_file_refresh_all(file, fd);
    sys_close(&fd);
    closed->guarded = false;
}
