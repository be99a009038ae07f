#include "interpose/calls/open_close.h"

#include "interpose/calls/fenced.h"
#include "interpose/file/close.h"
#include "interpose/file/hints.h"
#include "interpose/file/open.h"
#include "interpose/file/open_plan.h"
#include "interpose/file/registry.h"
#include "interpose/file/sync.h"
#include "interpose/mpi/names.h"

static bool is_intracommunicator(MPI_Comm comm)
{
    int inter = 1;
    return comm != MPI_COMM_NULL && PMPI_Comm_test_inter(comm, &inter) == MPI_SUCCESS && !inter;
}

/* MPI opens the file first, so that its own errors and its choice of file stand. */
int serve_open(word *arguments)
{
    MPI_Comm comm = (MPI_Comm)arguments[0];
    const char *name = (const char *)arguments[1];
    MPI_Info given = (MPI_Info)arguments[3];
    MPI_File *file = (MPI_File *)arguments[4];
    if (!name || !file || !is_intracommunicator(comm))
        return forward(CALL_File_open, arguments);
    struct handle *handle = handle_new(comm, name, (int)arguments[2]);
    if (!handle)
        return MPI_ERR_NO_MEM;

    MPI_Info info = hints_resolve(&handle->team, handle->file.alias, given, &handle->settings);
    struct error failure = {0};
    int64_t asked_ns = now_ns();
    open_plan_await(handle, name_without_prefix(name), &failure);
    int64_t planned_ns = now_ns() - asked_ns;
    /* MPICH 5.0 returns success from a failed call once the program's error handler has returned.
     */
    *file = MPI_FILE_NULL;
    int code = REAL(File_open, arguments[0], arguments[1], arguments[2], (word)info, arguments[4]);
    int64_t began_ns = now_ns();
    handle->mpi = code == MPI_SUCCESS ? *file : MPI_FILE_NULL;
    if (failure.code || (handle->mpi != MPI_FILE_NULL &&
                         open_handle(handle, name_opened(name), info, &failure) < 0))
        code = handle_fail_together(handle, &failure);
    handle->tally.times.open_ns = now_ns() - began_ns + planned_ns;
    if (info != given)
        PMPI_Info_free(&info);
    if (code == MPI_SUCCESS && handle->mpi != MPI_FILE_NULL) {
        if (handle->state == HANDLE_STAGED && handle->team.rank == 0)
            report_is_open(handle->file.path, true);
        pthread_mutex_unlock(&handle->lock);
        registry_add(handle);
        return code;
    }
    bool opened = handle->mpi != MPI_FILE_NULL;
    handle_free(handle);
    /* The file has inherited the handler that failed opens use. */
    if (failure.code && opened) {
        mpi_raise(*file, code);
        (void)REAL(File_close, arguments[4]);
    }
    return code;
}

int serve_sync(struct handle *handle, word *arguments)
{
    if (handle->state == HANDLE_WATCHED)
        return fenced_forward(handle, CALL_File_sync, arguments, WHOLE_FILE);
    int64_t began_ns = now_ns();
    int code;
    pthread_mutex_lock(&handle->lock);
    int class = sync_together(handle, &code);
    handle->tally.times.sync_ns += now_ns() - began_ns;
    pthread_mutex_unlock(&handle->lock);
    return code != MPI_SUCCESS ? code : mpi_raise(handle->mpi, class);
}

int serve_close(struct handle *handle, word *arguments)
{
    pthread_mutex_lock(&handle->lock);
    int class = close_handle(handle);
    pthread_mutex_unlock(&handle->lock);
    MPI_File file = handle->mpi;
    registry_remove(handle);
    pthread_mutex_lock(&handle->lock);
    handle_close_descriptors(handle);
    /* A rank that went ahead would spin in MPI's close, on a core that these calls may need. */
    if (handle->state != HANDLE_WATCHED)
        team_barrier(&handle->team);
    handle_free(handle);
    mpi_raise(file, class);
    int code = forward(CALL_File_close, arguments);
    return class != MPI_SUCCESS ? class : code;
}

int serve_finalize(void)
{
    unguarded++;
    int class = close_all();
    unguarded--;
    /* Of MPI's handlers, only a communicator's ends the job with a failure under every MPI. */
    if (class != MPI_SUCCESS && mpi_has_world())
        PMPI_Comm_call_errhandler(MPI_COMM_WORLD, class);
    return class;
}
