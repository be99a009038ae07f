#include "tests/programs/mocks/strange_mpi.h"

#include <fcntl.h>
#include <unistd.h>

#define FILE_MARK UINT64_C(0xa400000000000000)
#define PROFILED(name) extern __typeof__(name) P##name __attribute__((alias(#name)))

int MPI_File_open(uint64_t comm, const char *name, int mode, uint64_t info, uint64_t *file)
{
    int fd = comm == STRANGE_WORLD && info == STRANGE_NO_INFO ? open(name, mode, 0600) : -1;
    *file = FILE_MARK + fd;
    return fd < 0;
}
PROFILED(MPI_File_open);

int MPI_File_write_at_all(uint64_t file, int64_t offset, const void *bytes, int count,
                          uint64_t type, int *written)
{
    if (file < FILE_MARK || type != STRANGE_BYTE)
        return 1;
    *written = (int)pwrite((int)(file - FILE_MARK), bytes, count, offset);
    return *written < 0;
}
PROFILED(MPI_File_write_at_all);

int MPI_File_close(uint64_t *file)
{
    return close((int)(*file - FILE_MARK)) < 0;
}
PROFILED(MPI_File_close);

int MPI_Finalize(void)
{
    return 0;
}
PROFILED(MPI_Finalize);
