#include "interpose/calls/fenced.h"

#include "interpose/file/fence.h"
#include "interpose/file/refresh.h"

int fenced_drain(struct handle *handle, struct range range)
{
    struct error error = {0};
    int class = MPI_SUCCESS;
    pthread_mutex_lock(&handle->lock);
    int result = fence_common_range(handle, range, &error);
    if (handle->multi_node)
        team_barrier(&handle->team);
    if (result == 0 && (range.start > 0 || refresh_before_read(handle, range, &error) == 0))
        error.code = 0;
    if (team_agree(&handle->team, &error) < 0)
        class = handle_fail_together(handle, &error);
    pthread_mutex_unlock(&handle->lock);
    return mpi_raise(handle->mpi, class);
}

/* A watched handle has no communicator to agree on a failure, so the call goes ahead regardless. */
static int forward_watched(struct handle *handle, enum call call, word *arguments,
                           struct range range)
{
    struct error error;
    pthread_mutex_lock(&handle->lock);
    int result = fence_range(handle, range, &error);
    pthread_mutex_unlock(&handle->lock);
    int code = forward(call, arguments);
    return result < 0 ? mpi_raise(handle->mpi, handle_fail(handle, &error)) : code;
}

int fenced_forward(struct handle *handle, enum call call, word *arguments, struct range range)
{
    if (handle->state == HANDLE_WATCHED)
        return forward_watched(handle, call, arguments, range);
    int code = fenced_drain(handle, range);
    return code == MPI_SUCCESS ? forward(call, arguments) : code;
}
