#include "interpose/mpi/real.h"

#include <errno.h>

struct bridge *bridge;

int mpi_class_of(int code)
{
    switch (code) {
    case ENOSPC:
        return MPI_ERR_NO_SPACE;
    case EDQUOT:
        return MPI_ERR_QUOTA;
    case EROFS:
        return MPI_ERR_READ_ONLY;
    case EACCES:
    case EPERM:
        return MPI_ERR_ACCESS;
    case ENOENT:
        return MPI_ERR_NO_SUCH_FILE;
    case ENOMEM:
        return MPI_ERR_NO_MEM;
    default:
        return MPI_ERR_IO;
    }
}

/* Only the standard classes are used: MPICH 4.0 prints an unrelated text for an added code. The
 * cause goes to stderr instead. */
int mpi_raise(MPI_File file, int class)
{
    if (class == MPI_SUCCESS)
        return class;
    /* The handler is the program's own code, and may never return. */
    struct caller *caller = bridge->caller(), before = *caller;
    caller->inside = 0;
    PMPI_File_call_errhandler(file, class);
    *caller = before;
    return class;
}

void mpi_set_status(MPI_Status *status, int64_t bytes)
{
    if (status == MPI_STATUS_IGNORE || !status)
        return;
    PMPI_Status_set_elements_x(status, MPI_BYTE, bytes);
    PMPI_Status_set_cancelled(status, 0);
}

static int query_request(void *bytes, MPI_Status *status)
{
    mpi_set_status(status, (intptr_t)bytes);
    if (status != MPI_STATUS_IGNORE)
        status->MPI_ERROR = MPI_SUCCESS;
    return MPI_SUCCESS;
}

static int free_request(void *bytes)
{
    (void)bytes;
    return MPI_SUCCESS;
}

static int cancel_request(void *bytes, int complete)
{
    (void)bytes, (void)complete;
    return MPI_SUCCESS;
}

int mpi_finished_request(MPI_Request *request, int64_t bytes)
{
    int code = PMPI_Grequest_start(query_request, free_request, cancel_request,
                                   (void *)(intptr_t)bytes, request);
    return code == MPI_SUCCESS ? PMPI_Grequest_complete(*request) : code;
}

bool mpi_has_world(void)
{
    int initialized = 0, finalized = 0;
    PMPI_Initialized(&initialized);
    PMPI_Finalized(&finalized);
    return initialized && !finalized;
}

bool mpi_is_first(void)
{
    int rank = 0;
    if (mpi_has_world())
        PMPI_Comm_rank(MPI_COMM_WORLD, &rank);
    return rank == 0;
}
