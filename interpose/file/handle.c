#include "interpose/file/handle.h"

#include <stdlib.h>

struct handle *handle_new(MPI_Comm comm, const char *name, int amode)
{
    struct handle *handle = calloc(1, sizeof *handle);
    if (!handle)
        return NULL;
    handle->amode = amode;
    handle->direct.locks = (struct sieve_locks){.waiting = &handle->waiting, .fd = -1};
    handle->nodes.map.empty = true;
    handle->timed = report_is_wanted();
    pfs_file_init(&handle->file, name);
    handle->waiting = (struct waiting){
        .file = &handle->file, .team = &handle->team, .link = &handle->staging.link};
    staging_init(&handle->staging, &handle->waiting);
    pthread_mutex_init(&handle->lock, NULL);
    pthread_mutex_lock(&handle->lock);
    team_borrow(&handle->team, comm, &handle->lock);
    PMPI_Comm_group(comm, &handle->group);
    handle->team.tick = waiting_tick;
    handle->team.context = &handle->waiting;
    return handle;
}

int handle_move(struct handle *handle, enum handle_state to, struct error *error)
{
    bool logs = to == HANDLE_ATTACHED || to == HANDLE_STAGED;
    bool writes = logs || to == HANDLE_DIRECT;
    if (INVARIANT(logs == (handle_board(handle) != NULL), error) < 0 ||
        INVARIANT(!writes || (handle->file.fd >= 0 && handle->team.owns_comm), error) < 0 ||
        INVARIANT(!logs || handle->team.nodes == 1 || handle->nodes.exchange, error) < 0)
        return -1;
    return handle_state_move(&handle->state, to, error);
}

struct canvas *handle_canvas(struct handle *handle)
{
    if (!handle->canvas)
        handle->canvas = malloc(sizeof *handle->canvas);
    return handle->canvas;
}

void handle_close_descriptors(struct handle *handle)
{
    leasing_close(&handle->leasing);
    staging_close(&handle->staging);
    sieve_locks_close(&handle->direct.locks);
    pfs_file_close(&handle->file);
}

void handle_release(struct handle *handle)
{
    handle_close_descriptors(handle);
    team_free(&handle->team);
}

void handle_free(struct handle *handle)
{
    handle_release(handle);
    (void)handle_move(handle, HANDLE_CLOSED, NULL);
    nodes_free(&handle->nodes);
    PMPI_Group_free(&handle->group);
    layout_release(handle->view.layout);
    free(handle->gathered);
    free(handle->canvas);
    free(handle->sieve_image);
    pthread_mutex_unlock(&handle->lock);
    pthread_mutex_destroy(&handle->lock);
    free(handle);
}

int handle_fail(const struct handle *handle, const struct error *error)
{
    say_once(SAY_ERROR, "%s: %s", handle->file.path, error->text);
    return mpi_class_of(error->code);
}

int handle_fail_together(struct handle *handle, const struct error *error)
{
    /* The others wait, or an error handler of theirs could end the job before this is said. */
    if (handle->team.rank == 0)
        say(SAY_ERROR, "%s: %s", handle->file.path, error->text);
    team_barrier(&handle->team);
    return mpi_class_of(error->code);
}
