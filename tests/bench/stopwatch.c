/* A PMPI tool that times the MPI-IO calls that LAMMPS makes, and MPI_Finalize. Rank 0 prints the
 * times as the benchmark's own job does. */
#include "common/base/base.h"

#include <mpi.h>
#include <stdio.h>

enum phase { OPEN, WRITE, SYNC, CLOSE, ALL, PHASES };

static double seconds[PHASES];

#define TIMED(phase, name, parameters, arguments)              \
    __attribute__((visibility("default"))) int name parameters \
    {                                                          \
        int64_t began = now_ns();                              \
        int code = P##name arguments;                          \
        double took = (double)(now_ns() - began) / 1e9;        \
        seconds[phase] += took;                                \
        seconds[ALL] += took;                                  \
        return code;                                           \
    }

#define TIMED_WRITE(name)                                                                     \
    TIMED(WRITE, name,                                                                        \
          (MPI_File fh, MPI_Offset offset, const void *buf, int count, MPI_Datatype datatype, \
           MPI_Status *status),                                                               \
          (fh, offset, buf, count, datatype, status))

TIMED(OPEN, MPI_File_open,
      (MPI_Comm comm, const char *filename, int amode, MPI_Info info, MPI_File *fh),
      (comm, filename, amode, info, fh))
TIMED_WRITE(MPI_File_write_at)
TIMED_WRITE(MPI_File_write_at_all)
TIMED(WRITE, MPI_File_set_size, (MPI_File fh, MPI_Offset size), (fh, size))
TIMED(SYNC, MPI_File_sync, (MPI_File fh), (fh))
TIMED(CLOSE, MPI_File_close, (MPI_File * fh), (fh))

__attribute__((visibility("default"))) int MPI_Finalize(void)
{
    int rank;
    PMPI_Comm_rank(MPI_COMM_WORLD, &rank);
    PMPI_Allreduce(MPI_IN_PLACE, seconds, PHASES, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
    int64_t began = now_ns();
    int code = PMPI_Finalize();
    if (rank == 0)
        printf("{\"open\": %.6f, \"write\": %.6f, \"sync\": %.6f, \"close\": %.6f, "
               "\"total\": %.6f, \"finalize\": %.6f}\n",
               seconds[OPEN], seconds[WRITE], seconds[SYNC], seconds[CLOSE], seconds[ALL],
               (double)(now_ns() - began) / 1e9);
    return code;
}
