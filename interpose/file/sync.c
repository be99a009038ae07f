#include "interpose/file/sync.h"

#include "interpose/file/fence.h"
#include "interpose/file/refresh.h"

#include <errno.h>

/* Keeps the first error. */
static void note(struct error *verdict, int result, const struct error *error)
{
    if (result < 0 && !verdict->code)
        *verdict = *error;
}

/* A local sync would hide from other nodes what they can learn in no other way. */
static int sync_log(struct link *link, enum sync_mode mode, struct error *error)
{
    if (mode == SYNC_LOCAL && !link->board->unmapped &&
        link_request(link, MESSAGE_SYNC_LOG, 0, error) == 0)
        return 0;
    return link_request(link, MESSAGE_FENCE, FLAG_SYNC, error);
}

int sync_together(struct handle *handle, int *code)
{
    struct team *team = &handle->team;
    int64_t votes[] = {handle->direct.forwarded, handle->settings.sync == SYNC_LOCAL};
    team_reduce(team, votes, COUNT_OF(votes), MPI_MAX);
    bool forwarded = votes[0], global = !votes[1];
    /* MPI may hold back what it was handed, until its own sync. */
    handle->direct.forwarded = false;
    pthread_mutex_unlock(&handle->lock);
    *code = forwarded ? REAL(File_sync, (word)handle->mpi) : MPI_SUCCESS;
    pthread_mutex_lock(&handle->lock);

    struct error verdict = {0}, error;
    if (*code != MPI_SUCCESS)
        error_set(&verdict, EIO, "MPI could not sync what it had written");
    bool whole = global || handle->state != HANDLE_STAGED;
    note(&verdict,
         (whole ? direct_flush : direct_flush_bytes)(&handle->direct, &handle->file, &error),
         &error);
    if (handle->state != HANDLE_STAGED)
        note(&verdict, fence_range(handle, WHOLE_FILE, &error), &error);
    waiting_begin(&handle->waiting, "sync", global);
    if (handle->state == HANDLE_STAGED && team->node_rank == 0)
        note(&verdict, sync_log(&handle->staging.link, handle->settings.sync, &error), &error);
    int result = team_agree(team, &verdict);
    waiting_end(&handle->waiting);
    if (result < 0)
        return handle_fail_together(handle, &verdict);
    if (global && handle_stages_on_several_nodes(handle))
        pending_mark_all(&handle->nodes.map, handle->nodes.calls);
    refresh_after_sync(handle, global);
    return MPI_SUCCESS;
}

int sync_alone(struct handle *handle)
{
    struct error verdict = {0}, error;
    (void)direct_flush(&handle->direct, &handle->file, &verdict);
    if (handle->state == HANDLE_STAGED) {
        waiting_begin(&handle->waiting, "MPI_Finalize", false);
        note(&verdict, sync_log(&handle->staging.link, SYNC_GLOBAL, &error), &error);
        waiting_end(&handle->waiting);
    }
    return verdict.code ? handle_fail(handle, &verdict) : MPI_SUCCESS;
}
