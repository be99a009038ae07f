/* Writes "hello" into each file that it is given, through the strange MPI. */
#include "tests/programs/mocks/strange_mpi.h"

#include <fcntl.h>

int main(int argc, char **argv)
{
    for (int i = 1; i < argc; i++) {
        uint64_t file;
        int first, second;
        if (MPI_File_open(STRANGE_WORLD, argv[i], O_CREAT | O_WRONLY, STRANGE_NO_INFO, &file) ||
            MPI_File_write_at_all(file, 2, "llo", 3, STRANGE_BYTE, &first) ||
            MPI_File_write_at_all(file, 0, "he", 2, STRANGE_BYTE, &second) ||
            MPI_File_close(&file) || first != 3 || second != 2)
            return 1;
    }
    return MPI_Finalize();
}
