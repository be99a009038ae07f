/* To ask for MPI's shared pointer, or to set it, takes a lock on the file system, and costs more
 * than logging a large block. So after an ordered access every rank remembers the position, and
 * MPI's pointer stays behind until a collective call needs it.
 *
 * Only all ranks together can set it. A rank that uses the pointer alone meanwhile takes its offset
 * from shared_pointer.c. From then on, or without locks, each ordered access sets MPI's pointer. */
#include "interpose/calls/ordered.h"

/* All ranks have entered the call, so their own accesses at the pointer are over. Negative if this
 * MPI cannot say. */
static MPI_Offset ask_position(struct handle *handle)
{
    MPI_Offset position = -1;
    if (handle->team.rank == 0 &&
        REAL(File_get_position_shared, (word)handle->mpi, (word)&position) != MPI_SUCCESS)
        position = -1;
    team_broadcast(&handle->team, &position, sizeof position);
    return position;
}

static int move_pointer(struct handle *handle, MPI_Offset position)
{
    pthread_mutex_unlock(&handle->lock);
    int code = REAL(File_seek_shared, (word)handle->mpi, position, MPI_SEEK_SET);
    pthread_mutex_lock(&handle->lock);
    handle->view.shared = position;
    handle->view.knows_shared = code == MPI_SUCCESS;
    return code;
}

/* The rank that moved the pointer last knows the highest position. */
static int catch_up(struct handle *handle)
{
    if (!handle->shared_is_behind)
        return MPI_SUCCESS;
    int64_t position = handle->view.shared;
    team_reduce(&handle->team, &position, 1, MPI_MAX);
    handle->shared_is_behind = false;
    shared_pointer_close(&handle->shared_pointer);
    return move_pointer(handle, position);
}

int ordered_catch_up(struct handle *handle)
{
    pthread_mutex_lock(&handle->lock);
    int code = catch_up(handle);
    pthread_mutex_unlock(&handle->lock);
    return code;
}

static void note_failure(struct access *access, int code)
{
    if (code == MPI_SUCCESS)
        return;
    access->class = code;
    access->raised = true;
}

static bool may_stay_behind(const struct handle *handle)
{
    return handle->state == HANDLE_STAGED && !handle->shared_pointer.used &&
           (handle->shared_is_behind || filesystem_locks_cross(handle->file.fd));
}

static bool is_forbidden(const struct handle *handle, const struct access *access)
{
    return (access->traits & READ) && (handle->amode & MPI_MODE_WRONLY);
}

static void take_offset(struct access *access)
{
    access->traits = (access->traits & ~(unsigned)SHARED) | AT;
    access->call = call_with(access->traits);
}

void ordered_place(struct handle *handle, struct access *access)
{
    struct view *view = &handle->view;
    struct team *team = &handle->team;
    if (handle->atomic || !view->native || view->etype_size <= 0 || is_forbidden(handle, access)) {
        note_failure(access, catch_up(handle));
        return;
    }
    bool fails = access->class != MPI_SUCCESS || ((access->traits & BEGIN) && handle->split.traits);
    int64_t etypes = fails ? 0 : access->bytes / view->etype_size;
    bool irregular = access->bytes % view->etype_size || etypes > INT64_MAX / team->size;
    enum { ETYPES, IRREGULAR, UNSURE, EAGER };
    int64_t sums[] = {irregular ? 0 : etypes, irregular, !view->knows_shared,
                      !may_stay_behind(handle)};
    team_reduce(team, sums, COUNT_OF(sums), MPI_SUM);
    if (sums[EAGER])
        note_failure(access, catch_up(handle));
    MPI_Offset start = sums[IRREGULAR] ? -1 : sums[UNSURE] ? ask_position(handle) : view->shared;
    if (start < 0 || sums[ETYPES] > INT64_MAX - start) {
        note_failure(access, catch_up(handle));
        return;
    }
    access->offset = start + team_sum_below(team, etypes);
    take_offset(access);
    view->shared = start + sums[ETYPES];
    view->knows_shared = true;
    handle->shared_is_behind = !sums[EAGER];
    if (sums[EAGER])
        note_failure(access, move_pointer(handle, view->shared));
}

void ordered_unshare(const struct handle *handle, struct access *access)
{
    access->unshared = (access->traits & (SHARED | ALL)) == SHARED && handle->shared_is_behind;
    if (access->unshared)
        take_offset(access);
}

static int move_alone(struct handle *handle, int64_t etypes, MPI_Offset *position)
{
    struct error error;
    int64_t start = shared_pointer_add(&handle->shared_pointer, &handle->staging, &handle->waiting,
                                       handle->view.shared, etypes, &error);
    if (start < 0)
        return handle_fail(handle, &error);
    *position = start;
    handle->view.shared = start + etypes;
    return MPI_SUCCESS;
}

void ordered_claim(struct handle *handle, struct access *access)
{
    if (access->class == MPI_SUCCESS && access->bytes > 0 && !is_forbidden(handle, access))
        access->class =
            move_alone(handle, access->bytes / handle->view.etype_size, &access->offset);
}

int serve_get_position_shared(struct handle *handle, word *arguments)
{
    if (!handle->shared_is_behind || !arguments[1])
        return forward(CALL_File_get_position_shared, arguments);
    pthread_mutex_lock(&handle->lock);
    int class = move_alone(handle, 0, (MPI_Offset *)arguments[1]);
    pthread_mutex_unlock(&handle->lock);
    return mpi_raise(handle->mpi, class);
}
