/* The shared pointer stays in MPI, which alone can move it for one rank without a call by the
 * others. So each ordered access sets it. Asking for it costs as much again, a lock on the file
 * system, so the ranks remember where they left it until one of them lets MPI move it. */
#include "interpose/calls/ordered.h"

/* All ranks have entered the call, so their own accesses at the pointer are over. Negative if this
 * MPI cannot say. */
static MPI_Offset ask_position(struct handle *handle)
{
    MPI_Offset position = -1;
    if (handle->team.rank == 0 &&
        PMPI_File_get_position_shared(handle->mpi, &position) != MPI_SUCCESS)
        position = -1;
    team_broadcast(&handle->team, &position, sizeof position);
    return position;
}

static void move_pointer(struct handle *handle, struct access *access, MPI_Offset position)
{
    pthread_mutex_unlock(&handle->lock);
    int code = REAL(File_seek_shared, (word)handle->mpi, position, MPI_SEEK_SET);
    pthread_mutex_lock(&handle->lock);
    handle->view.shared = position;
    handle->view.knows_shared = code == MPI_SUCCESS;
    if (code != MPI_SUCCESS) {
        access->class = code;
        access->raised = true;
    }
}

void ordered_place(struct handle *handle, struct access *access)
{
    struct view *view = &handle->view;
    struct team *team = &handle->team;
    bool forbidden = (access->traits & READ) && (handle->amode & MPI_MODE_WRONLY);
    if (handle->atomic || !view->native || view->etype_size <= 0 || forbidden)
        return;
    bool fails = access->class != MPI_SUCCESS || ((access->traits & BEGIN) && handle->split.traits);
    int64_t etypes = fails ? 0 : access->bytes / view->etype_size;
    bool irregular = access->bytes % view->etype_size || etypes > INT64_MAX / team->size;
    int64_t sums[] = {irregular ? 0 : etypes, irregular, !view->knows_shared};
    team_reduce(team, sums, COUNT_OF(sums), MPI_SUM);
    MPI_Offset start = sums[1] ? -1 : sums[2] ? ask_position(handle) : view->shared;
    if (start < 0 || sums[0] > INT64_MAX - start)
        return;
    access->offset = start + team_sum_below(team, etypes);
    access->traits = (access->traits & ~(unsigned)SHARED) | AT;
    access->call = call_with(access->traits);
    move_pointer(handle, access, start + sums[0]);
}
