#include "tests/bench/meter.h"

#include "common/format/ledger.h"

#include <dlfcn.h>
#include <mpi.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define EXPORTED __attribute__((visibility("default")))
#define NEXT(name) (__extension__(__typeof__(name) *) dlsym(RTLD_NEXT, #name))

struct meter meter;

static int64_t bytes_of(int count, MPI_Datatype type)
{
    int size;
    PMPI_Type_size(type, &size);
    return (int64_t)count * size;
}

/* How many ranks' parts this one receives. A negative root means all ranks. */
static int parts(MPI_Comm comm, int root)
{
    int rank, size;
    PMPI_Comm_rank(comm, &rank);
    PMPI_Comm_size(comm, &size);
    return root < 0 || rank == root ? size : 0;
}

#define COUNTED(name, times, parameters, ...)                 \
    EXPORTED int name parameters                              \
    {                                                         \
        meter.mpi_bytes += (times)*bytes_of(count, datatype); \
        return NEXT(name)(__VA_ARGS__);                       \
    }

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): the MPIs name them differently
#define MESSAGE(name, buffer_type)                                                    \
    COUNTED(name, 1,                                                                  \
            (buffer_type buffer, int count, MPI_Datatype datatype, int peer, int tag, \
             MPI_Comm comm, MPI_Request *request),                                    \
            buffer, count, datatype, peer, tag, comm, request)
#define REDUCTION(name)                                                               \
    COUNTED(name, 2,                                                                  \
            (const void *from, void *to, int count, MPI_Datatype datatype, MPI_Op op, \
             MPI_Comm comm, MPI_Request *request),                                    \
            from, to, count, datatype, op, comm, request)

MESSAGE(PMPI_Isend, const void *)
MESSAGE(PMPI_Issend, const void *)
MESSAGE(PMPI_Irecv, void *)
REDUCTION(PMPI_Iallreduce)
REDUCTION(PMPI_Iexscan)
COUNTED(PMPI_Ibcast, 1,
        (void *buffer, int count, MPI_Datatype datatype, int root, MPI_Comm comm,
         MPI_Request *request),
        buffer, count, datatype, root, comm, request)
COUNTED(PMPI_Igather, 1 + parts(comm, root),
        (const void *from, int count, MPI_Datatype datatype, void *to, int to_count,
         MPI_Datatype to_type, int root, MPI_Comm comm, MPI_Request *request),
        from, count, datatype, to, to_count, to_type, root, comm, request)
COUNTED(PMPI_Iallgather, 1 + parts(comm, -1),
        (const void *from, int count, MPI_Datatype datatype, void *to, int to_count,
         MPI_Datatype to_type, MPI_Comm comm, MPI_Request *request),
        from, count, datatype, to, to_count, to_type, comm, request)

/* A message that it finds is received next. */
EXPORTED int PMPI_Improbe(int source, int tag, MPI_Comm comm, int *found, MPI_Message *message,
                          MPI_Status *status)
{
    int code = NEXT(PMPI_Improbe)(source, tag, comm, found, message, status), size = 0;
    if (*found)
        PMPI_Get_count(status, MPI_BYTE, &size);
    meter.mpi_bytes += size;
    return code;
}

EXPORTED ssize_t pread(int fd, void *buffer, size_t size, off_t offset)
{
    char link[32], path[PATH_MAX] = "";
    snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
    if (readlink(link, path, sizeof path - 1) > 0 && strstr(path, LEDGER_SUFFIX))
        meter.ledger_bytes += (int64_t)size;
    return NEXT(pread)(fd, buffer, size, offset);
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
