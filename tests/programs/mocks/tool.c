/* A profiling tool, which prints the name of each call that it sees. It reaches MPI through the
 * PMPI_ names: imported, or with BY_DLSYM looked up in the libraries after it, as Darshan does. */
#include <dlfcn.h>
#include <mpi.h>
#include <stdio.h>

#ifdef BY_DLSYM
#define NEXT(name) ((__typeof__(P##name) *)dlsym(RTLD_NEXT, "P" #name))
#else
#define NEXT(name) P##name
#endif
#define PASS_ON(name, ...) (puts("tool saw " #name), NEXT(name)(__VA_ARGS__))

int MPI_File_open(MPI_Comm comm, const char *filename, int amode, MPI_Info info, MPI_File *fh)
{
    return PASS_ON(MPI_File_open, comm, filename, amode, info, fh);
}

int MPI_File_write_all(MPI_File fh, const void *buf, int count, MPI_Datatype datatype,
                       MPI_Status *status)
{
    return PASS_ON(MPI_File_write_all, fh, buf, count, datatype, status);
}

int MPI_File_read_all(MPI_File fh, void *buf, int count, MPI_Datatype datatype, MPI_Status *status)
{
    return PASS_ON(MPI_File_read_all, fh, buf, count, datatype, status);
}

int MPI_File_close(MPI_File *fh)
{
    return PASS_ON(MPI_File_close, fh);
}

int MPI_Finalize(void)
{
    puts("tool saw MPI_Finalize");
    return NEXT(MPI_Finalize)();
}
