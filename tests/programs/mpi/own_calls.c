/* own_calls SCENE: a program's POSIX calls on the file "data" while it has it open through MPI.
 * Each rank first writes a block, which must stay pending: the daemons are paused. */
#include "tests/programs/clients/pattern.h"

#include <errno.h>
#include <fcntl.h>
#include <mpi.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#define REQUIRE(condition) ((condition) ? (void)0 : give_up(#condition, __LINE__))

enum { BLOCK = 1 << 20, ROUNDS = 20 };

static int rank, ranks;
static off_t row; /* a block of each rank */
static MPI_File file;
static unsigned char bytes[BLOCK];

static _Noreturn void give_up(const char *what, int line)
{
    fprintf(stderr, "rank %d, line %d: not true: %s\n", rank, line, what);
    _exit(1);
}

static void open_data(void)
{
    REQUIRE(!MPI_File_open(MPI_COMM_WORLD, "data", MPI_MODE_RDWR | MPI_MODE_CREATE, MPI_INFO_NULL,
                           &file));
}

static void write_row(int seed, int index)
{
    off_t offset = index * row + (off_t)rank * BLOCK;
    pattern_fill(bytes, seed, offset, BLOCK);
    REQUIRE(!MPI_File_write_at_all(file, offset, bytes, BLOCK, MPI_BYTE, MPI_STATUS_IGNORE));
}

static off_t size_of(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 ? status.st_size : -1;
}

/* Past the guards. */
static off_t stored_size(const char *path)
{
    struct statx status;
    REQUIRE(syscall(SYS_statx, AT_FDCWD, path, 0, STATX_SIZE, &status) == 0);
    return (off_t)status.stx_size;
}

static void put(int flags, int seed, off_t offset, size_t size)
{
    int fd = open("data", O_WRONLY | flags);
    pattern_fill(bytes, seed, offset, (int64_t)size);
    REQUIRE((flags ? write(fd, bytes, size) : pwrite(fd, bytes, size, offset)) == (ssize_t)size);
    REQUIRE(close(fd) == 0);
}

static void append_and_overwrite(void)
{
    if (rank == 0)
        put(O_APPEND, 2, row, 100);
    MPI_Barrier(MPI_COMM_WORLD);
    write_row(3, 0);
    if (rank == ranks - 1)
        put(0, 4, 0, 100);
}

static void cut(void)
{
    MPI_Offset size;
    REQUIRE(rank != 0 || truncate("data", 100) == 0);
    MPI_Barrier(MPI_COMM_WORLD);
    REQUIRE(!MPI_File_get_size(file, &size) && size == 100);
}

static void follow_rename(void)
{
    REQUIRE(rank != 0 || (rename("data", "moved") == 0 && stored_size("moved") == row));
    MPI_Barrier(MPI_COMM_WORLD);
    write_row(1, 1);
    REQUIRE(rank != 0 || size_of("moved") == 2 * row);
}

static void stay_outside_mpi(void)
{
    REQUIRE(rank != 0 || (size_of("data") == row && mkdir("seen", 0700) == 0));
    while (access("seen", F_OK) != 0)
        usleep(1000);
}

static void leave_pending(void)
{
    MPI_Offset size;
    MPI_Request request;
    REQUIRE(!MPI_File_get_size(file, &size) && size == row);
    REQUIRE(!MPI_File_iread_at_all(file, 2 * row, bytes, 0, MPI_BYTE, &request));
    REQUIRE(!MPI_Wait(&request, MPI_STATUS_IGNORE));
    REQUIRE(size_of(".") > 0 && size_of("other") < 0 && errno == ENOENT);
    REQUIRE(system("true") == 0); // NOLINT(cert-env33-c): the shell is what is tried
    REQUIRE(stored_size("data") == 0);
    MPI_Barrier(MPI_COMM_WORLD);
}

static void ask_in_child(void)
{
    int status = -1;
    pid_t child = rank == 0 ? fork() : -1;
    if (child == 0)
        exit(size_of("data") != row || raise(SIGSTOP) != 0 || size_of("data") != 2 * row);
    REQUIRE(rank != 0 || (waitpid(child, &status, WUNTRACED) == child && WIFSTOPPED(status)));
    MPI_Barrier(MPI_COMM_WORLD);
    write_row(1, 1);
    MPI_Barrier(MPI_COMM_WORLD); /* natively too, one rank's return says nothing of the other's */
    REQUIRE(rank != 0 ||
            (kill(child, SIGCONT) == 0 && waitpid(child, &status, 0) == child && status == 0));
    MPI_Barrier(MPI_COMM_WORLD);
    write_row(1, 2);
}

static _Atomic off_t written;
static _Atomic bool finished;

static void *watch_size(void *unused)
{
    for (off_t least; least = written, !finished; usleep(100)) {
        int fd = open("data", O_RDONLY);
        REQUIRE(fd >= 0 && lseek(fd, 0, SEEK_END) >= least && close(fd) == 0);
    }
    return unused;
}

/* The thread's calls fall into writes, closes and opens. MPI allows it no call of its own. */
static void ask_in_thread(void)
{
    pthread_t thread;
    REQUIRE(pthread_create(&thread, NULL, watch_size, NULL) == 0);
    for (int i = 1; i < ROUNDS; i++) {
        write_row(1, i);
        written = (i + 1) * row;
        if (i % 2) {
            REQUIRE(!MPI_File_close(&file));
            open_data();
        }
    }
    finished = true;
    REQUIRE(pthread_join(thread, NULL) == 0);
}

static int sink;
static _Atomic int signals;

static void on_signal(int number)
{
    int saved = errno;
    REQUIRE(write(sink, &number, 1) == 1 && size_of("data") >= 0);
    signals++;
    errno = saved;
}

/* The handler interrupts MPI's calls and the guards themselves. */
static void ask_in_handler(void)
{
    sigset_t alarm;
    sink = open("/dev/null", O_WRONLY);
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = on_signal, .sa_flags = SA_RESTART}, NULL);
    sigemptyset(&alarm);
    sigaddset(&alarm, SIGALRM);
    pthread_sigmask(SIG_UNBLOCK, &alarm, NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 500}, {0, 500}}, NULL);
    for (int i = 1; i < ROUNDS; i++) {
        write_row(1, i);
        REQUIRE(size_of("data") >= (i + 1) * row);
    }
    setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL);
    REQUIRE(signals > 0);
}

/* The daemon cannot write that far. */
static void fail_drain(void)
{
    write_row(1, 1024);
    REQUIRE(open("data", O_RDONLY) < 0 && errno == EIO);
    REQUIRE(rename("data", "moved") < 0 && errno == EIO);
    REQUIRE(truncate("data", 0) < 0 && errno == EIO);
    REQUIRE(size_of("data") >= 0 && MPI_File_close(&file) != MPI_SUCCESS);
}

static void exit_unclosed(void)
{
    MPI_Barrier(MPI_COMM_WORLD);
    exit(0);
}

static const struct {
    const char *name;
    void (*play)(void);
} scenes[] = {{"append", append_and_overwrite}, {"cut", cut},
              {"rename", follow_rename},        {"alone", stay_outside_mpi},
              {"pending", leave_pending},       {"child", ask_in_child},
              {"thread", ask_in_thread},        {"handler", ask_in_handler},
              {"failure", fail_drain},          {"exit", exit_unclosed}};

int main(int argc, char **argv)
{
    /* MPI's own threads inherit the mask. */
    sigset_t alarm;
    sigemptyset(&alarm);
    sigaddset(&alarm, SIGALRM);
    pthread_sigmask(SIG_BLOCK, &alarm, NULL);
    int level;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &level);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    row = (off_t)ranks * BLOCK;
    size_t scene = 0;
    while (argc != 2 || strcmp(scenes[scene].name, argv[1]) != 0)
        REQUIRE(++scene < sizeof scenes / sizeof *scenes);
    open_data();
    write_row(1, 0);
    REQUIRE(stored_size("data") == 0);
    MPI_Barrier(MPI_COMM_WORLD);
    scenes[scene].play();
    REQUIRE(file == MPI_FILE_NULL || !MPI_File_close(&file));
    return MPI_Finalize();
}
