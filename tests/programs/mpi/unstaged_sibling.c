/* Rank 0 stages "staged" at offset 6 and closes. The last rank, through a handle that is not
 * staged, cuts the file and writes "direct" at offset 0: `before` that write, or `after` that
 * close. */
#include <mpi.h>
#include <string.h>
#include <time.h>

static MPI_File open_alone(const char *cache)
{
    MPI_File file;
    MPI_Info info;
    MPI_Info_create(&info);
    MPI_Info_set(info, "local_cache", cache);
    MPI_File_open(MPI_COMM_SELF, "file", MPI_MODE_RDWR, info, &file);
    MPI_Info_free(&info);
    return file;
}

static void change_and_close(MPI_File *file)
{
    /* File times move in ticks of up to 10 ms, and these changes must get a new one. */
    nanosleep(&(struct timespec){.tv_nsec = 20000000}, NULL);
    MPI_File_set_size(*file, 12);
    MPI_File_write_at(*file, 0, "direct", 6, MPI_BYTE, MPI_STATUS_IGNORE);
    MPI_File_close(file);
}

int main(int argc, char **argv)
{
    int rank, ranks, before = argc > 1 && strcmp(argv[1], "before") == 0;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    MPI_File_set_errhandler(MPI_FILE_NULL, MPI_ERRORS_ARE_FATAL);
    MPI_File direct = rank == ranks - 1 ? open_alone("disable") : MPI_FILE_NULL;
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_File staged = rank == 0 ? open_alone("enable") : MPI_FILE_NULL;
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == ranks - 1 && before)
        change_and_close(&direct);
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 0) {
        MPI_File_write_at(staged, 6, "staged", 6, MPI_BYTE, MPI_STATUS_IGNORE);
        MPI_File_close(&staged);
    }
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == ranks - 1 && !before)
        change_and_close(&direct);
    MPI_Finalize();
    return 0;
}
