/* sessions alone|mixed
 * Writes a file on a communicator from the Sessions model: with no MPI_Init at all, or beside it.
 * Prints "unsupported" if this MPI cannot open a file in that way. */
#include "tests/programs/mpi/scene.h"

enum { BLOCK = 1000 };

#ifdef MPI_SESSION_NULL
static void use_file(MPI_Comm comm, MPI_File file)
{
    put_by(MPI_File_write_at_all, file, rank * BLOCK, BLOCK, 1);
    OK(MPI_Barrier(comm));
    get(file, 0, ranks * BLOCK, 1);
    OK(MPI_Barrier(comm));
    put_by(MPI_File_write_at_all, file, rank * BLOCK, BLOCK, 2);
    OK(MPI_File_close(&file));
    expect_whole("data", ranks * BLOCK, 2);
}
#endif

int main(int argc, char **argv)
{
    EXPECT(argc == 2);
    doing = argv[1];
#ifdef MPI_SESSION_NULL
    MPI_Session session;
    MPI_Group group;
    MPI_Comm comm;
    bool mixed = strcmp(doing, "mixed") == 0;
    if (mixed)
        start_mpi(MPI_THREAD_SINGLE);
    OK(MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_RETURN, &session));
    OK(MPI_Group_from_session_pset(session, "mpi://WORLD", &group));
    OK(MPI_Comm_create_from_group(group, "spillway", MPI_INFO_NULL, MPI_ERRORS_RETURN, &comm));
    OK(MPI_Comm_rank(comm, &rank));
    OK(MPI_Comm_size(comm, &ranks));

    MPI_File file;
    if (MPI_File_open(comm, "data", CREATE, MPI_INFO_NULL, &file) == MPI_SUCCESS)
        use_file(comm, file);
    else
        puts("unsupported");

    OK(MPI_Comm_free(&comm));
    OK(MPI_Group_free(&group));
    OK(MPI_Session_finalize(&session));
    if (mixed)
        OK(MPI_Finalize());
#else
    puts("unsupported");
#endif
    return 0;
}
