/* What a program may do with its own process while bytes are pending. Each scene works on a file
 * that bears its name. Run under flush = onclose. */
#include "tests/programs/mpi/scene.h"

#include <errno.h>
#include <signal.h>
#include <sys/wait.h>

enum { BLOCK = 1000 };

static MPI_File with_pending(const char *path)
{
    MPI_File file = open_world(path, CREATE);
    put_all(file, 0, BLOCK, 1);
    expect_pending(path);
    return file;
}

static void write_on_and_close(MPI_File *file, const char *path)
{
    put_all(*file, ranks * BLOCK, BLOCK, 1);
    OK(MPI_File_close(file));
    expect_whole(path, 2 * ranks * BLOCK, 1);
}

/* One child runs the exit handlers. Another outlives the close, holding every descriptor. */
static void children(void)
{
    MPI_File file = with_pending(doing);
    int status;
    pid_t child = fork();
    EXPECT(child >= 0);
    if (child == 0)
        exit(7);
    EQUAL(waitpid(child, &status, 0), child);
    EQUAL(WEXITSTATUS(status), 7);

    EQUAL(system("! ls -l /proc/$$/fd | grep -e /spool/ -e '\\.spillway'"), 0);

    int leash[2];
    EQUAL(pipe(leash), 0);
    child = fork();
    EXPECT(child >= 0);
    if (child == 0)
        _exit(close(leash[1]) < 0 || read(leash[0], &status, 1) < 0);
    expect_pending(doing);
    write_on_and_close(&file, doing);
    file = open_world(doing, CREATE);
    OK(MPI_File_close(&file));
    EXPECT(close(leash[0]) == 0 && close(leash[1]) == 0);
    EQUAL(waitpid(child, &status, 0), child);
    EQUAL(status, 0);
}

static void change_directory(void)
{
    MPI_File file = with_pending(doing);
    EXPECT(mkdir("below", 0700) == 0 || errno == EEXIST);
    EQUAL(chdir("below"), 0);
    MPI_File namesake = open_world(doing, CREATE);
    put_all(namesake, 0, BLOCK, 2);
    write_on_and_close(&file, "../chdir");
    EQUAL(chdir(".."), 0);
    OK(MPI_File_close(&namesake));
    expect_whole("below/chdir", ranks * BLOCK, 2);
}

/* MPI_Finalize stands in for the close that the program forgot. */
static void never_closed(void)
{
    with_pending(doing);
    OK(MPI_Finalize());
    expect_whole(doing, ranks * BLOCK, 1);
    exit(0);
}

static int close_late(MPI_Comm comm, int key, void *file, void *extra)
{
    (void)comm, (void)key, (void)extra;
    put(*(MPI_File *)file, (ranks + rank) * BLOCK, BLOCK, 1);
    OK(MPI_File_close(file));
    expect_whole("in_finalize", 2 * ranks * BLOCK, 1);
    return MPI_SUCCESS;
}

/* HDF5 closes its files in this way, from an attribute that it set before it opened any. */
static void in_finalize(void)
{
    static MPI_File file;
    int key;
    OK(MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, close_late, &key, NULL));
    OK(MPI_Comm_set_attr(MPI_COMM_SELF, key, &file));
    file = with_pending(doing);
    OK(MPI_Finalize());
    EXPECT(file == MPI_FILE_NULL);
    exit(0);
}

struct traces {
    unsigned long long threads, blocked;
    void (*handlers[NSIG])(int);
};

static struct traces traces(void)
{
    struct traces now = {process_status("Threads:", 10), process_status("SigBlk:", 16), {0}};
    for (int number = 1; number < NSIG; number++) {
        struct sigaction action;
        if (sigaction(number, NULL, &action) == 0)
            now.handlers[number] = action.sa_handler;
    }
    return now;
}

static void expect_traces(const struct traces *before)
{
    struct traces now = traces();
    EQUAL(now.threads, before->threads);
    EQUAL(now.blocked, before->blocked);
    for (int number = 1; number < NSIG; number++)
        EXPECT(now.handlers[number] == before->handlers[number]);
    EXPECT(waitpid(-1, NULL, WNOHANG) < 0 && errno == ECHILD);
}

/* Through the start of the daemon, a write, a fence and a close. A wildcard receive is open all
 * the while, and must catch none of the library's messages. */
static void quiet(void)
{
    struct traces before = traces();
    MPI_Request wildcard;
    int token = 0, arrived;
    OK(MPI_Irecv(&token, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &wildcard));
    MPI_File file = with_pending(doing);
    expect_traces(&before);
    get(file, 0, ranks * BLOCK, 1);
    write_on_and_close(&file, doing);
    expect_traces(&before);
    OK(MPI_Test(&wildcard, &arrived, MPI_STATUS_IGNORE));
    EXPECT(!arrived);
    OK(MPI_Send(&ranks, 1, MPI_INT, rank, 0, MPI_COMM_WORLD));
    OK(MPI_Wait(&wildcard, MPI_STATUS_IGNORE));
}

/* The kernel then reaps the daemon's starter, so that its exit status is lost. */
static void ignoring_children(void)
{
    EXPECT(signal(SIGCHLD, SIG_IGN) != SIG_ERR);
    MPI_File file = with_pending(doing);
    write_on_and_close(&file, doing);
}

int main(int argc, char **argv)
{
    static const struct scene scenes[] = {
        {"children", children},
        {"chdir", change_directory},
        {"never_closed", never_closed},
        {"in_finalize", in_finalize},
        {"quiet", quiet},
        {"ignoring_children", ignoring_children},
    };
    (void)argc;
    return play_scenes(scenes, LENGTH_OF(scenes), argv);
}
