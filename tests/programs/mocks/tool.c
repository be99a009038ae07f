/* A profiling tool, which prints the name of each call that it sees. It reaches MPI
 *
 *   BY_IMPORT    by calling the PMPI_ names
 *   BY_DLSYM     by looking them up in the libraries after it
 *   BY_ALIAS     in the same way, but it also wraps the PMPI_ names, and calls some for its own log
 *   BY_POINTER   like BY_ALIAS, and it exports what it has looked up: this is how Darshan works */
#include <dlfcn.h>
#include <mpi.h>
#include <stdio.h>

#if defined(BY_ALIAS) || defined(BY_POINTER)
#define ALIAS(name) __typeof__(name) P##name __attribute__((alias(#name)));
int write_log(MPI_Comm comm, MPI_Info info, MPI_Datatype type, MPI_File *log);
int write_log(MPI_Comm comm, MPI_Info info, MPI_Datatype type, MPI_File *log)
{
    return PMPI_File_open(comm, "log", MPI_MODE_RDWR, info, log) ||
           PMPI_File_write_all(*log, "", 0, type, MPI_STATUS_IGNORE) ||
           PMPI_File_read_all(*log, NULL, 0, type, MPI_STATUS_IGNORE) || PMPI_File_close(log);
}
#else
#define ALIAS(name)
#endif

#ifdef BY_POINTER
#define SCOPE
#else
#define SCOPE static __attribute__((unused))
#endif

#ifdef BY_IMPORT
#define PASS_ON(name, ...) return P##name(__VA_ARGS__)
#else
#define PASS_ON(name, ...)                                             \
    if (!next_##name)                                                  \
        next_##name = (__typeof__(name) *)dlsym(RTLD_NEXT, "P" #name); \
    return next_##name(__VA_ARGS__)
#endif

#define WRAP(name, parameters, ...)                                \
    SCOPE __typeof__(name) *next_##name __asm__("__real_P" #name); \
    int name parameters                                            \
    {                                                              \
        fputs("tool saw " #name "\n", stdout);                     \
        PASS_ON(name, __VA_ARGS__);                                \
    }                                                              \
    ALIAS(name)

WRAP(MPI_File_open, (MPI_Comm comm, const char *filename, int amode, MPI_Info info, MPI_File *fh),
     comm, filename, amode, info, fh)
WRAP(MPI_File_write_all,
     (MPI_File fh, const void *buf, int count, MPI_Datatype datatype, MPI_Status *status), fh, buf,
     count, datatype, status)
WRAP(MPI_File_read_all,
     (MPI_File fh, void *buf, int count, MPI_Datatype datatype, MPI_Status *status), fh, buf, count,
     datatype, status)
WRAP(MPI_File_close, (MPI_File * fh), fh)
WRAP(MPI_Finalize, (void), )
