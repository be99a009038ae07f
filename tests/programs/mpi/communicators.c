/* A program that has used up nearly all of MPI's communicators. Files bear the number left. */
#include "tests/programs/mpi/scene.h"

enum { BLOCK = 1000, MOST = 1 << 13, MOST_LEFT = 6 };

static void running_out(void)
{
    static MPI_Comm taken[MOST];
    int count = 0;
    OK(MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN));
    while (MPI_Comm_dup(MPI_COMM_SELF, &taken[count]) == MPI_SUCCESS)
        EXPECT(++count < MOST);
    /* MPI's own open takes one. */
    for (int left = 1; left <= MOST_LEFT; left++) {
        char path[16];
        snprintf(path, sizeof path, "%d", left);
        OK(MPI_Comm_free(&taken[--count]));
        MPI_File file = open_world(path, CREATE);
        put_all(file, 0, BLOCK, left);
        OK(MPI_File_close(&file));
        expect_whole(path, ranks * BLOCK, left);
    }
    while (count > 0)
        OK(MPI_Comm_free(&taken[--count]));
}

int main(int argc, char **argv)
{
    static const struct scene scenes[] = {{"running_out", running_out}};
    (void)argc;
    return play_scenes(scenes, LENGTH_OF(scenes), argv);
}
