/* All ranks hold the file open to read. Rank 0 writes through a handle of its own; the rest read.
 */
#include <mpi.h>
#include <stdio.h>
#include <string.h>

int main(int argc, char **argv)
{
    MPI_File everyone, own = MPI_FILE_NULL;
    char found[5] = "";
    int rank;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_File_set_errhandler(MPI_FILE_NULL, MPI_ERRORS_ARE_FATAL);
    MPI_File_open(MPI_COMM_WORLD, "file", MPI_MODE_CREATE | MPI_MODE_WRONLY, MPI_INFO_NULL,
                  &everyone);
    MPI_File_close(&everyone);
    MPI_File_open(MPI_COMM_WORLD, "file", MPI_MODE_RDONLY, MPI_INFO_NULL, &everyone);
    if (rank == 0) {
        MPI_File_open(MPI_COMM_SELF, "file", MPI_MODE_WRONLY, MPI_INFO_NULL, &own);
        MPI_File_write_at(own, 0, "fresh", sizeof(found), MPI_BYTE, MPI_STATUS_IGNORE);
    }
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank != 0) {
        MPI_File_read_at(everyone, 0, found, sizeof(found), MPI_BYTE, MPI_STATUS_IGNORE);
        if (memcmp(found, "fresh", sizeof(found)) != 0) {
            fprintf(stderr, "rank %d read \"%.5s\"\n", rank, found);
            MPI_Abort(MPI_COMM_WORLD, 1);
        }
    }
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 0)
        MPI_File_close(&own);
    MPI_File_close(&everyone);
    MPI_Finalize();
    return 0;
}
