#include "interpose/file/registry.h"

static LIST_HEAD(, handle) handles;
static pthread_rwlock_t handles_lock = PTHREAD_RWLOCK_INITIALIZER;
static _Atomic uint64_t generation = 1; /* changes whenever the list does */
static _Atomic int multi_node_count, comm_count, writer_count;

static void count(const struct handle *handle, int change)
{
    multi_node_count += handle_stages_on_several_nodes(handle) ? change : 0;
    writer_count += handle->state != HANDLE_WATCHED ? change : 0;
    if (handle->team.comm != MPI_COMM_NULL)
        comm_count += change * (handle->team.nodes > 1 ? 3 : 1);
    generation++;
    if (handle->state == HANDLE_STAGED) {
        bridge->generation += change > 0;
        bridge->guarded += change;
    }
}

void registry_add(struct handle *handle)
{
    pthread_rwlock_wrlock(&handles_lock);
    LIST_INSERT_HEAD(&handles, handle, listed);
    count(handle, 1);
    pthread_rwlock_unlock(&handles_lock);
}

void registry_remove(struct handle *handle)
{
    pthread_rwlock_wrlock(&handles_lock);
    LIST_REMOVE(handle, listed);
    count(handle, -1);
    pthread_rwlock_unlock(&handles_lock);
}

struct handle *registry_find(MPI_File file)
{
    static _Thread_local struct {
        uint64_t generation;
        MPI_File file;
        struct handle *handle;
    } last;
    if (last.file != file || last.generation != generation) {
        pthread_rwlock_rdlock(&handles_lock);
        LIST_FOREACH(last.handle, &handles, listed)
            if (last.handle->mpi == file)
                break;
        last.file = file;
        last.generation = generation;
        pthread_rwlock_unlock(&handles_lock);
    }
    return last.handle;
}

void registry_visit(void (*visit)(struct handle *handle, void *context), void *context)
{
    struct handle *handle;
    if (pthread_rwlock_rdlock(&handles_lock) != 0)
        return;
    LIST_FOREACH(handle, &handles, listed)
        visit(handle, context);
    pthread_rwlock_unlock(&handles_lock);
}

void registry_abandon(void (*leave)(struct handle *handle))
{
    struct handle *handle;
    LIST_FOREACH(handle, &handles, listed) {
        count(handle, -1);
        leave(handle);
    }
    LIST_INIT(&handles);
    pthread_rwlock_init(&handles_lock, NULL);
}

static bool is_sibling(const struct handle *handle, const struct handle *other)
{
    return other != handle && pfs_file_is_same(&handle->file, &other->file);
}

/* Only a handle that is not staged, or not yet listed, visits others, so locks nest one way. */
int registry_each(const struct handle *handle, int (*visit)(struct handle *other, void *context),
                  void *context)
{
    int result = 0;
    pthread_rwlock_rdlock(&handles_lock);
    for (struct handle *other = LIST_FIRST(&handles); other && !result;
         other = LIST_NEXT(other, listed)) {
        if (handle && (other->state != HANDLE_STAGED || !is_sibling(handle, other)))
            continue;
        pthread_mutex_lock(&other->lock);
        result = visit(other, context);
        pthread_mutex_unlock(&other->lock);
    }
    pthread_rwlock_unlock(&handles_lock);
    return result;
}

bool registry_reaches_further(const struct handle *handle, const struct handle *other)
{
    if (!handle->multi_node || handle->team.size > other->team.size)
        return handle->multi_node;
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
        return other->state != HANDLE_STAGED && !(other->amode & MPI_MODE_RDONLY);
    if (sort == SIBLING_UNSTAGED_TEAM)
        return other->state != HANDLE_STAGED && other->team.size > 1;
    return sort == SIBLING_ANY || registry_reaches_further(other, handle);
}

bool registry_has_sibling(const struct handle *handle, enum sibling sort)
{
    pthread_rwlock_rdlock(&handles_lock);
    const struct handle *other = LIST_FIRST(&handles);
    while (other && !(is_sibling(handle, other) && is_of_sort(handle, other, sort)))
        other = LIST_NEXT(other, listed);
    pthread_rwlock_unlock(&handles_lock);
    return other != NULL;
}

void registry_note_cut(const struct handle *handle, int64_t size)
{
    struct handle *other;
    pthread_rwlock_rdlock(&handles_lock);
    LIST_FOREACH(other, &handles, listed) {
        if (other != handle && !is_sibling(handle, other))
            continue;
        other->file.known_size = 0;
        if (handle_board(other) && handle_board(other)->size > size)
            handle_board(other)->size = size;
    }
    pthread_rwlock_unlock(&handles_lock);
}

void registry_note_change(const struct handle *handle, enum change_edge edge)
{
    struct handle *other;
    if (bridge->guarded == 0)
        return;
    pthread_rwlock_rdlock(&handles_lock);
    LIST_FOREACH(other, &handles, listed)
        if (other->state == HANDLE_STAGED && is_sibling(handle, other))
            board_note_change(handle_board(other), edge);
    pthread_rwlock_unlock(&handles_lock);
}

int registry_staged_on_several_nodes(void)
{
    return multi_node_count;
}

int registry_communicators(void)
{
    return comm_count;
}

int registry_writers(void)
{
    return writer_count;
}
