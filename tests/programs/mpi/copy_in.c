/* copy_in SOURCE TARGET [GATE]: copies a file with collective writes of interleaved blocks.
 *
 * With GATE it stops halfway, makes GATE.reached, and goes on once GATE exists. It exits 1 if an
 * MPI call fails. */
#include <fcntl.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum { BLOCK = 256 * 1024 };

static void require(int condition, const char *what)
{
    if (!condition) {
        fprintf(stderr, "copy_in: %s failed\n", what);
        exit(1);
    }
}

static void wait_at(const char *gate, int rank)
{
    char reached[4096];
    snprintf(reached, sizeof reached, "%s.reached", gate);
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 0)
        require(close(creat(reached, 0644)) == 0, "marking the gate");
    while (access(gate, F_OK) != 0)
        usleep(10000);
}

int main(int argc, char **argv)
{
    static char block[BLOCK];
    int rank, ranks;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    require(argc >= 3, "reading the arguments");
    int source = open(argv[1], O_RDONLY);
    struct stat status;
    require(source >= 0 && fstat(source, &status) == 0, "opening the source");

    MPI_File target;
    require(MPI_File_open(MPI_COMM_WORLD, argv[2], MPI_MODE_CREATE | MPI_MODE_WRONLY, MPI_INFO_NULL,
                          &target) == MPI_SUCCESS,
            "MPI_File_open");
    off_t rounds = status.st_size / ((off_t)BLOCK * ranks) + 1;
    for (off_t round = 0; round < rounds; round++) {
        if (argc > 3 && round == rounds / 2)
            wait_at(argv[3], rank);
        off_t offset = (round * ranks + rank) * BLOCK;
        ssize_t size = pread(source, block, BLOCK, offset);
        require(size >= 0, "reading the source");
        require(MPI_File_write_at_all(target, offset, block, (int)size, MPI_BYTE,
                                      MPI_STATUS_IGNORE) == MPI_SUCCESS,
                "MPI_File_write_at_all");
    }
    require(MPI_File_close(&target) == MPI_SUCCESS, "MPI_File_close");
    return MPI_Finalize();
}
