#include "interpose/file/handle.h"

#include "common/base/sys.h"
#include "interpose/file/collective.h"
#include "interpose/file/waiting.h"
#include "interpose/file/writer.h"

#include <stdlib.h>

static LIST_HEAD(, handle) handles;
static pthread_rwlock_t handles_lock = PTHREAD_RWLOCK_INITIALIZER;
static _Atomic uint64_t generation = 1; /* changes whenever the list does */
static _Atomic int spread_count, comm_count;

/* A child that kept a rank's connections would hide the rank's death from the daemon. */
static void leave_connections(void)
{
    struct handle *handle;
    LIST_FOREACH(handle, &handles, listed)
        client_close(&handle->link.client);
}

static void watch_forks(void)
{
    pthread_atfork(NULL, NULL, leave_connections);
}

struct handle *handle_new(MPI_Comm comm, int amode)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_forks);
    struct handle *handle = calloc(1, sizeof *handle);
    if (!handle)
        return NULL;
    handle->amode = amode;
    handle->target = handle->location.directory = handle->writer.fd = handle->link.ahead.fd = -1;
    handle->link.client.socket = handle->link.client.control = -1;
    handle->map.empty = true;
    handle->timed = report_is_wanted();
    pthread_mutex_init(&handle->lock, NULL);
    pthread_mutex_lock(&handle->lock);
    team_borrow(&handle->team, comm, &handle->lock);
    PMPI_Comm_group(comm, &handle->group);
    handle->team.tick = waiting_tick;
    handle->team.context = handle;
    return handle;
}

void handle_strip(struct handle *handle)
{
    link_close(handle);
    sys_close(&handle->target);
    sys_close(&handle->location.directory);
    team_free(&handle->team);
    handle->kind = HANDLE_WATCHED;
}

void handle_free(struct handle *handle)
{
    handle_strip(handle);
    spread_free(handle);
    PMPI_Group_free(&handle->group);
    layout_release(handle->view.layout);
    free(handle->gathered);
    pthread_mutex_unlock(&handle->lock);
    pthread_mutex_destroy(&handle->lock);
    free(handle);
}

static void count(const struct handle *handle, int change)
{
    spread_count += handle_is_spread(handle) ? change : 0;
    if (handle->team.comm != MPI_COMM_NULL)
        comm_count += change * (handle->team.nodes > 1 ? 3 : 1);
    generation++;
}

void handle_enlist(struct handle *handle)
{
    pthread_rwlock_wrlock(&handles_lock);
    LIST_INSERT_HEAD(&handles, handle, listed);
    count(handle, 1);
    pthread_rwlock_unlock(&handles_lock);
}

void handle_delist(struct handle *handle)
{
    pthread_rwlock_wrlock(&handles_lock);
    LIST_REMOVE(handle, listed);
    count(handle, -1);
    pthread_rwlock_unlock(&handles_lock);
}

struct handle *handle_find(MPI_File file)
{
    static _Thread_local struct {
        uint64_t generation;
        MPI_File file;
        struct handle *handle;
    } last;
    if (last.file != file || last.generation != generation) {
        pthread_rwlock_rdlock(&handles_lock);
        LIST_FOREACH(last.handle, &handles, listed)
            if (last.handle->file == file)
                break;
        last.file = file;
        last.generation = generation;
        pthread_rwlock_unlock(&handles_lock);
    }
    return last.handle;
}

static bool is_sibling(const struct handle *handle, const struct handle *other)
{
    return other != handle && other->inode == handle->inode && other->device == handle->device;
}

/* Only a handle that is not staged, or not yet listed, visits others, so locks nest one way. */
int handle_each(const struct handle *handle, int (*visit)(struct handle *other, void *context),
                void *context)
{
    int result = 0;
    pthread_rwlock_rdlock(&handles_lock);
    for (struct handle *other = LIST_FIRST(&handles); other && !result;
         other = LIST_NEXT(other, listed)) {
        if (handle && (other->kind != HANDLE_STAGED || !is_sibling(handle, other)))
            continue;
        pthread_mutex_lock(&other->lock);
        result = visit(other, context);
        pthread_mutex_unlock(&other->lock);
    }
    pthread_rwlock_unlock(&handles_lock);
    return result;
}

bool handle_is_wider(const struct handle *handle, const struct handle *other)
{
    if (!handle->wide || handle->team.size > other->team.size)
        return handle->wide;
    MPI_Group rest;
    int size = 1;
    if (PMPI_Group_difference(handle->group, other->group, &rest) == MPI_SUCCESS) {
        PMPI_Group_size(rest, &size);
        PMPI_Group_free(&rest);
    }
    return size > 0;
}

static bool is_of_sort(const struct handle *handle, const struct handle *other, enum sibling sort)
{
    if (sort == SIBLING_UNSTAGED_WRITER)
        return other->kind != HANDLE_STAGED && !(other->amode & MPI_MODE_RDONLY);
    if (sort == SIBLING_UNSTAGED_TEAM)
        return other->kind != HANDLE_STAGED && other->team.size > 1;
    return sort == SIBLING_ANY || handle_is_wider(other, handle);
}

bool handle_has_sibling(const struct handle *handle, enum sibling sort)
{
    pthread_rwlock_rdlock(&handles_lock);
    const struct handle *other = LIST_FIRST(&handles);
    while (other && !(is_sibling(handle, other) && is_of_sort(handle, other, sort)))
        other = LIST_NEXT(other, listed);
    pthread_rwlock_unlock(&handles_lock);
    return other != NULL;
}

void handle_note_cut(const struct handle *handle, int64_t size)
{
    struct handle *other;
    pthread_rwlock_rdlock(&handles_lock);
    LIST_FOREACH(other, &handles, listed) {
        if (other != handle && !is_sibling(handle, other))
            continue;
        other->seen_size = 0;
        if (other->link.board && other->link.board->size > size)
            other->link.board->size = size;
    }
    pthread_rwlock_unlock(&handles_lock);
}

int handles_spread(void)
{
    return spread_count;
}

int handles_with_comms(void)
{
    return comm_count;
}

int handle_fail(const struct handle *handle, const struct error *error)
{
    say_once(SAY_ERROR, "%s: %s", handle->path, error->text);
    return mpi_class_of(error->code);
}

int handle_fail_together(struct handle *handle, const struct error *error)
{
    /* The others wait, or an error handler of theirs could end the job before this is said. */
    if (handle->team.rank == 0)
        say(SAY_ERROR, "%s: %s", handle->path, error->text);
    team_barrier(&handle->team);
    return mpi_class_of(error->code);
}
