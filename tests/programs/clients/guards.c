/* guards [-u|-o] SPELLING [KIND]: tries each POSIX call on a file that was closed early and is
 * still pending, or with -o on one that is still open.
 *
 * The daemons must be paused, so that a file is complete only if the call waited for it. Rank 0
 * makes the calls, and looks at the files with raw system calls. SPELLING says how the call names
 * the file; see spell(). KIND picks another table than "paths". With -u the calls go to unrelated
 * files instead, and must leave the pending one alone. Prints the name of each call that did
 * right. */
#include "tests/programs/clients/pattern.h"

#include <dirent.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <ftw.h>
#include <limits.h>
#include <mpi.h>
#include <spawn.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#define REQUIRE(condition) ((condition) ? (void)0 : give_up(#condition))

enum { BLOCK = 1 << 20, CUT = 100, WHOLE = -1 };

/* What programs built with _FORTIFY_SOURCE call. */
int __open_2(const char *path, int flags);
int __open64_2(const char *path, int flags);
int __openat_2(int directory, const char *path, int flags);
int __openat64_2(int directory, const char *path, int flags);
ssize_t __read_chk(int fd, void *buffer, size_t size, size_t room);
ssize_t __pread_chk(int fd, void *buffer, size_t size, off_t offset, size_t room);

static int rank, ranks;
static bool stays_open;
static MPI_File handle;
static const char *call_name = "";
static off_t size; /* of the file that the call is about */

/* The call's file is `path`, or `name` in the directory `at`. `other` is a file beside it. */
static char path[PATH_MAX], name[PATH_MAX], other[PATH_MAX], folder[64], inner[80], moved[80];
static int at;
static int held; /* a descriptor of the file, opened and used before MPI opened it */
static unsigned char first;
static const struct iovec first_only = {&first, 1};
static struct stat st;
static struct stat64 st64;
static struct statx stx;

static _Noreturn void give_up(const char *what)
{
    fprintf(stderr, "%s: not true: %s\n", call_name, what);
    MPI_Abort(MPI_COMM_WORLD, 1);
    abort();
}

static bool opened(int fd)
{
    return fd >= 0 && close(fd) == 0;
}

static bool streamed(FILE *stream)
{
    return stream && fclose(stream) == 0;
}

/* What programs built against a C library older than 2.33 call for stat. */
#ifdef __x86_64__
enum { STAT_VERSION = 1 };
#define FIRST_GLIBC(version) version
#else
enum { STAT_VERSION = 0 };
#define FIRST_GLIBC(version) "GLIBC_2.17"
#endif

static void *old_symbol(const char *version)
{
    void *symbol = dlsym(RTLD_DEFAULT, call_name);
    symbol = symbol ? symbol : dlvsym(RTLD_DEFAULT, call_name, version);
    REQUIRE(symbol);
    return symbol;
}

static int old_stat(void)
{
    int (*call)(int, const char *, struct stat *) = old_symbol(FIRST_GLIBC("GLIBC_2.2.5"));
    return call(STAT_VERSION, path, &st);
}

static int old_stat_at(void)
{
    int (*call)(int, int, const char *, struct stat *, int) = old_symbol(FIRST_GLIBC("GLIBC_2.4"));
    return call(STAT_VERSION, at, name, &st, 0);
}

/* X(name, the size that the file must have afterwards, whether the call went right) */
#define CALLS(X)                                                                          \
    X(open, WHOLE, opened(open(path, O_RDONLY)))                                          \
    X(open_to_truncate, 0, opened(open(path, O_WRONLY | O_TRUNC)))                        \
    X(open64, WHOLE, opened(open64(path, O_RDONLY)))                                      \
    X(__open_2, WHOLE, opened(__open_2(path, O_RDONLY)))                                  \
    X(__open64_2, WHOLE, opened(__open64_2(path, O_RDONLY)))                              \
    X(openat, WHOLE, opened(openat(at, name, O_RDONLY)))                                  \
    X(openat64, WHOLE, opened(openat64(at, name, O_RDONLY)))                              \
    X(__openat_2, WHOLE, opened(__openat_2(at, name, O_RDONLY)))                          \
    X(__openat64_2, WHOLE, opened(__openat64_2(at, name, O_RDONLY)))                      \
    X(creat, 0, opened(creat(path, 0600)))                                                \
    X(creat64, 0, opened(creat64(path, 0600)))                                            \
    X(fopen, WHOLE, streamed(fopen(path, "r")))                                           \
    X(fopen64, 0, streamed(fopen64(path, "w")))                                           \
    X(freopen, WHOLE, streamed(freopen(path, "r", fopen("/dev/null", "r"))))              \
    X(freopen64, WHOLE, streamed(freopen64(path, "r", fopen("/dev/null", "r"))))          \
    X(stat, WHOLE, !stat(path, &st) && st.st_size == size)                                \
    X(stat64, WHOLE, !stat64(path, &st64) && st64.st_size == size)                        \
    X(lstat, WHOLE, !lstat(path, &st) && st.st_size == size)                              \
    X(lstat64, WHOLE, !lstat64(path, &st64) && st64.st_size == size)                      \
    X(fstatat, WHOLE, !fstatat(at, name, &st, 0) && st.st_size == size)                   \
    X(fstatat64, WHOLE, !fstatat64(at, name, &st64, 0) && st64.st_size == size)           \
    X(statx, WHOLE, !statx(at, name, 0, STATX_SIZE, &stx) && (off_t)stx.stx_size == size) \
    X(__xstat, WHOLE, !old_stat() && st.st_size == size)                                  \
    X(__xstat64, WHOLE, !old_stat() && st.st_size == size)                                \
    X(__lxstat, WHOLE, !old_stat() && st.st_size == size)                                 \
    X(__lxstat64, WHOLE, !old_stat() && st.st_size == size)                               \
    X(__fxstatat, WHOLE, !old_stat_at() && st.st_size == size)                            \
    X(__fxstatat64, WHOLE, !old_stat_at() && st.st_size == size)                          \
    X(truncate, CUT, !truncate(path, CUT))                                                \
    X(truncate64, CUT, !truncate64(path, CUT))                                            \
    X(rename, WHOLE, !rename(path, other))                                                \
    X(rename_onto, WHOLE, !rename(other, path))                                           \
    X(rename_folder, WHOLE, !rename(folder, moved))                                       \
    X(renameat, WHOLE, !renameat(at, name, AT_FDCWD, other))                              \
    X(renameat_onto, WHOLE, !renameat(AT_FDCWD, other, at, name))                         \
    X(renameat_folder, WHOLE, !renameat(at, "../inner", at, "../renamed"))                \
    X(renameat2, WHOLE, !renameat2(at, name, AT_FDCWD, other, 0))                         \
    X(renameat2_onto, WHOLE, !renameat2(AT_FDCWD, other, at, name, 0))                    \
    X(link, WHOLE, !link(path, moved))                                                    \
    X(linkat, WHOLE, !linkat(at, name, AT_FDCWD, moved, 0))                               \
    X(unlink, WHOLE, !unlink(path))                                                       \
    X(unlinkat, WHOLE, !unlinkat(at, name, 0))                                            \
    X(remove, WHOLE, !remove(path))

static bool got_first(ssize_t count)
{
    return count == 1 && pattern_mismatch(&first, 1, 0, 1) < 0;
}

/* Through a number that has just been found to be another file's. */
static bool seen_through(int (*duplicate)(int number))
{
    int number = open(other, O_RDONLY);
    REQUIRE(!fstat(number, &st) && !close(number) && duplicate(number) == number);
    return !fstat(number, &st) && st.st_size == size && !close(number);
}

static int by_dup(int number)
{
    return dup(held) == number ? number : -1;
}

static int by_dup2(int number)
{
    return dup2(held, number);
}

static int by_fcntl(int number)
{
    return fcntl(held, F_DUPFD_CLOEXEC, number);
}

/* The byte that is written is the one that belongs there. */
#define DESCRIPTOR_CALLS(D)                                                                     \
    D(fstat, WHOLE, !fstat(held, &st) && st.st_size == size)                                    \
    D(fstat64, WHOLE, !fstat64(held, &st64) && st64.st_size == size)                            \
    D(empty_path, WHOLE, !fstatat(held, "", &st, AT_EMPTY_PATH) && st.st_size == size)          \
    D(lseek, WHOLE, lseek(held, 0, SEEK_END) == size)                                           \
    D(read, WHOLE, got_first(read(held, &first, 1)))                                            \
    D(readv, WHOLE, got_first(readv(held, &first_only, 1)))                                     \
    D(pread, WHOLE, got_first(pread(held, &first, 1, 0)))                                       \
    D(pread64, WHOLE, got_first(pread64(held, &first, 1, 0)))                                   \
    D(preadv, WHOLE, got_first(preadv(held, &first_only, 1, 0)))                                \
    D(__read_chk, WHOLE, got_first(__read_chk(held, &first, 1, 1)))                             \
    D(__pread_chk, WHOLE, got_first(__pread_chk(held, &first, 1, 0, 1)))                        \
    D(write, WHOLE, write(held, &first, 1) == 1)                                                \
    D(pwrite, WHOLE, pwrite(held, &first, 1, 0) == 1)                                           \
    D(pwritev, WHOLE, pwritev(held, &first_only, 1, 0) == 1)                                    \
    D(ftruncate, CUT, !ftruncate(held, CUT))                                                    \
    D(posix_fallocate, WHOLE, !posix_fallocate(held, 0, 1))                                     \
    D(fsync, WHOLE, !fsync(held))                                                               \
    D(sendfile, WHOLE, sendfile(creat(other, 0600), held, NULL, 1) == 1)                        \
    D(copy_file_range, WHOLE, copy_file_range(held, NULL, creat(other, 0600), NULL, 1, 0) == 1) \
    D(dup, WHOLE, seen_through(by_dup))                                                         \
    D(dup2, WHOLE, seen_through(by_dup2))                                                       \
    D(fcntl, WHOLE, seen_through(by_fcntl))

/* Just ".", ".." and the file. */
static bool shows_no_ledger(DIR *listing)
{
    int names = 0;
    while (readdir(listing))
        names++;
    return !closedir(listing) && names == 3;
}

static int is_stray(const char *found, const struct stat *status, int type, struct FTW *place)
{
    const char *last = found + place->base;
    return type == FTW_F && strcmp(last, "other") != 0 &&
           (strcmp(last, "data") != 0 || status->st_size != size);
}

static char *listing_command(void)
{
    static char command[2 * PATH_MAX];
    snprintf(command, sizeof command, "test \"$(ls -A %s)\" = data", inner);
    return command;
}

static bool spawned(void)
{
    pid_t child;
    int status;
    char *arguments[] = {"sh", "-c", listing_command(), NULL};
    return !posix_spawnp(&child, "sh", NULL, NULL, arguments, environ) &&
           waitpid(child, &status, 0) == child && status == 0;
}

#define SURROUNDING_CALLS(S)                                                       \
    S(opendir, WHOLE, shows_no_ledger(opendir(inner)))                             \
    S(fdopendir, WHOLE, shows_no_ledger(fdopendir(dup(at))))                       \
    S(scandir, WHOLE, scandir(inner, &(struct dirent **){0}, 0, 0) == 3)           \
    S(nftw, WHOLE, !nftw(folder, is_stray, 4, FTW_PHYS))                           \
    S(rmdir, WHOLE, !unlink(path) && !rmdir(inner))                                \
    S(rmdir_after_stat, WHOLE, !stat(path, &st) && !unlink(path) && !rmdir(inner)) \
    S(system, WHOLE, !system(listing_command()))                                   \
    S(popen, WHOLE, !pclose(popen(listing_command(), "r")))                        \
    S(posix_spawnp, WHOLE, spawned())

#define DEFINE(call, size_after, expression) \
    static bool try_##call(void)             \
    {                                        \
        return expression;                   \
    }
CALLS(DEFINE)
DESCRIPTOR_CALLS(DEFINE)
SURROUNDING_CALLS(DEFINE) // NOLINT(cert-env33-c): the shell is what is tried

#define ENTRY(call, size_after, expression) {#call, size_after, try_##call},
static const struct call {
    const char *name;
    off_t size_after;
    bool (*make)(void);
} on_paths[] = {CALLS(ENTRY){0}}, on_descriptors[] = {DESCRIPTOR_CALLS(ENTRY){0}},
  on_surroundings[] = {SURROUNDING_CALLS(ENTRY){0}}, *calls = on_paths;
enum { MOST_CALLS = sizeof on_paths / sizeof *on_paths };

static int open_unguarded(const char *file)
{
    int fd = (int)syscall(SYS_openat, AT_FDCWD, file, O_RDWR | O_CREAT, 0600);
    REQUIRE(fd >= 0);
    return fd;
}

/* Makes the empty files FOLDER/inner/data and FOLDER/other, and returns the name of the first. */
static const char *lay_out(const char *prefix)
{
    static char file[PATH_MAX];
    snprintf(folder, sizeof folder, "%s-%s", prefix, call_name);
    snprintf(moved, sizeof moved, "%s.moved", folder);
    snprintf(other, sizeof other, "%s/other", folder);
    snprintf(inner, sizeof inner, "%s/inner", folder);
    snprintf(file, sizeof file, "%s/inner/data", folder);
    if (rank == 0) {
        REQUIRE(mkdir(folder, 0700) == 0 && mkdir(inner, 0700) == 0);
        REQUIRE(opened(open_unguarded(other)) && opened(open_unguarded(file)));
        REQUIRE((at = open(inner, O_RDONLY | O_DIRECTORY)) >= 0);
    }
    return file;
}

static void spell(const char *spelling)
{
    char start[PATH_MAX / 2];
    REQUIRE(getcwd(start, sizeof start));
    if (strcmp(spelling, "absolute") == 0) {
        snprintf(path, sizeof path, "%s/%s/inner/data", start, folder);
        strcpy(name, path);
    } else if (strcmp(spelling, "roundabout") == 0) { /* with dots, and a link to the directory */
        snprintf(path, sizeof path, "%s/alias", folder);
        REQUIRE(symlink("inner", path) == 0);
        snprintf(path, sizeof path, ".//%s/inner/../alias/./data", folder);
        strcpy(name, "../alias//data");
    } else {
        REQUIRE(strcmp(spelling, "relative") == 0);
        snprintf(path, sizeof path, "%s/inner/data", folder);
        strcpy(name, "data");
    }
}

/* Returns rank 0's descriptor of the file. */
static int write_pending(const char *file)
{
    static unsigned char bytes[BLOCK];
    int fd = rank == 0 ? open_unguarded(file) : -1;
    if (rank == 0 && calls == on_descriptors)
        REQUIRE((held = open(file, O_RDWR)) >= 0 && !fstat(held, &st));
    pattern_fill(&first, 1, 0, 1);
    MPI_Barrier(MPI_COMM_WORLD);
    pattern_fill(bytes, 1, rank * BLOCK, BLOCK);
    REQUIRE(!MPI_File_open(MPI_COMM_WORLD, file, MPI_MODE_WRONLY, MPI_INFO_NULL, &handle));
    REQUIRE(
        !MPI_File_write_at_all(handle, rank * BLOCK, bytes, BLOCK, MPI_BYTE, MPI_STATUS_IGNORE));
    REQUIRE(stays_open || !MPI_File_close(&handle));
    return fd;
}

static void expect_contents(int fd, off_t length)
{
    static unsigned char bytes[BLOCK];
    off_t offset = 0;
    for (ssize_t got; (got = syscall(SYS_pread64, fd, bytes, BLOCK, offset)) > 0; offset += got)
        REQUIRE(pattern_mismatch(bytes, 1, offset, got) < 0);
    REQUIRE(offset == length);
}

static int try_on_pending_files(const char *spelling)
{
    int fds[MOST_CALLS] = {0};
    size = (off_t)ranks * BLOCK;
    for (int i = 0; calls[i].name; i++) {
        call_name = calls[i].name;
        fds[i] = write_pending(lay_out(spelling));
        if (rank == 0) {
            spell(spelling);
            expect_contents(fds[i], 0);
            REQUIRE(calls[i].make());
            expect_contents(fds[i], calls[i].size_after == WHOLE ? size : calls[i].size_after);
            REQUIRE(close(at) == 0);
        }
        MPI_Barrier(MPI_COMM_WORLD);
        REQUIRE(!stays_open || !MPI_File_close(&handle));
    }
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Finalize();
    /* A file that was cut without waiting has grown again by now. */
    for (int i = 0; rank == 0 && calls[i].name; i++) {
        call_name = calls[i].name;
        expect_contents(fds[i], calls[i].size_after == WHOLE ? size : calls[i].size_after);
        puts(call_name);
    }
    return 0;
}

/* The two calls to access() show in a trace where each call begins and ends. */
static int try_on_unrelated_files(const char *spelling)
{
    int fd = write_pending("pending");
    off_t before = rank == 0 ? syscall(SYS_lseek, fd, 0, SEEK_END) : 0;
    for (int i = 0; rank == 0 && calls[i].name; i++) {
        call_name = calls[i].name;
        lay_out(spelling);
        spell(spelling);
        REQUIRE(syscall(SYS_faccessat, AT_FDCWD, "/call-begins", F_OK) != 0);
        REQUIRE(calls[i].make());
        REQUIRE(syscall(SYS_faccessat, AT_FDCWD, "/call-ends", F_OK) != 0);
        REQUIRE(syscall(SYS_lseek, fd, 0, SEEK_END) == before);
        REQUIRE(close(at) == 0);
        puts(call_name);
    }
    MPI_Barrier(MPI_COMM_WORLD);
    return MPI_Finalize();
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    bool unrelated = argc > 1 && strcmp(argv[1], "-u") == 0;
    stays_open = argc > 1 && strcmp(argv[1], "-o") == 0;
    argv += 1 + (unrelated || stays_open);
    REQUIRE(argv[0]);
    if (argv[1])
        calls = strcmp(argv[1], "descriptors") == 0 ? on_descriptors : on_surroundings;
    return unrelated ? try_on_unrelated_files(argv[0]) : try_on_pending_files(argv[0]);
}
