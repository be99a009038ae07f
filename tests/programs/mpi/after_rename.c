/* after_rename [-d]: for each probe, all ranks write a checkpoint to "new". Rank 0 renames it to
 * "final" and deletes "old", and the last rank then makes the probe's call and prints what came of
 * it. The output must be the same with and without Spillway. With -d it fails unless those two
 * calls are still to be done when the probe begins. */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <limits.h>
#include <mpi.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { SHARE = 4096 };

static void must(bool holds, const char *what)
{
    if (holds)
        return;
    fprintf(stderr, "%s: %s\n", what, strerror(errno));
    MPI_Abort(MPI_COMM_WORLD, 1);
}

#define MUST(condition) must(condition, #condition)

static long size_of(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 ? status.st_size : -1;
}

static long last_byte(const char *path)
{
    FILE *file = fopen(path, "rb");
    long byte = file && fseek(file, -1, SEEK_END) == 0 ? fgetc(file) : -1;
    if (file)
        fclose(file);
    return byte;
}

static long put(const char *path, int flags)
{
    int fd = open(path, O_WRONLY | O_CREAT | flags, 0644);
    return fd < 0 || write(fd, "x", 1) != 1 ? -1 : close(fd);
}

static long count_names(void)
{
    long count = 0;
    DIR *listing = opendir(".");
    while (listing && readdir(listing))
        count++;
    return listing && closedir(listing) == 0 ? count : -1;
}

static long count_matches(void)
{
    glob_t found;
    long count = glob("*", 0, NULL, &found) == 0 ? (long)found.gl_pathc : -1;
    globfree(&found);
    return count;
}

static long resolves(const char *path)
{
    char *resolved = realpath(path, NULL);
    long result = resolved ? 0 : -1;
    free(resolved);
    return result;
}

static long size_by_mpi(const char *path, int mode)
{
    MPI_File file;
    MPI_Offset size = -2;
    if (MPI_File_open(MPI_COMM_SELF, path, mode, MPI_INFO_NULL, &file) == MPI_SUCCESS)
        MUST(MPI_File_get_size(file, &size) == MPI_SUCCESS && MPI_File_close(&file) == MPI_SUCCESS);
    return (long)size;
}

/* "link" is a symbolic link to "final", and "here" one to the directory. */
// clang-format off
#define PROBES(X)                                                      \
    X(size_of("final"))                                                \
    X(size_of("new"))                                                  \
    X(size_of("here/old"))                                             \
    X(last_byte("link"))                                               \
    X(access("old", F_OK))                                             \
    X(faccessat(AT_FDCWD, "new", R_OK, 0))                             \
    X(chmod("final", 0600))                                            \
    X(chown("new", getuid(), getgid()))                                \
    X(readlink("old", (char[8]){0}, 8))                                \
    X(resolves("new"))                                                 \
    X(mkdir("old", 0700))                                              \
    X(symlink("final", "old"))                                         \
    X(link("final", "new"))                                            \
    X(put("old", O_EXCL))                                              \
    X(put("final", O_APPEND))                                          \
    X(put("new", O_TRUNC))                                             \
    X(truncate("final", 7))                                            \
    X(unlink("old"))                                                   \
    X(unlink("final"))                                                 \
    X(rename("final", "old"))                                          \
    X(rename("new", "final"))                                          \
    X(rename("link", "new"))                                           \
    X(renameat2(AT_FDCWD, "link", AT_FDCWD, "old", RENAME_NOREPLACE))  \
    X(count_names())                                                   \
    X(count_matches())                                                 \
    X(size_by_mpi("link", MPI_MODE_RDONLY))                            \
    X(size_by_mpi("old", MPI_MODE_RDONLY))                             \
    X(size_by_mpi("new", MPI_MODE_WRONLY | MPI_MODE_CREATE | MPI_MODE_EXCL)) \
    X(MPI_File_delete("new", MPI_INFO_NULL) == MPI_SUCCESS)
// clang-format on

static void write_checkpoint(int rank, bool deferred)
{
    static const char bytes[SHARE] = {[SHARE - 1] = 'n'};
    MPI_File file;
    if (rank == 0)
        MUST(put("old", O_EXCL) == 0 && put("final", O_EXCL) == 0 &&
             symlink("final", "link") == 0 && symlink(".", "here") == 0);
    MUST(MPI_File_open(MPI_COMM_WORLD, "new", MPI_MODE_CREATE | MPI_MODE_WRONLY, MPI_INFO_NULL,
                       &file) == MPI_SUCCESS);
    MUST(MPI_File_write_at_all(file, (MPI_Offset)rank * SHARE, bytes, SHARE, MPI_BYTE,
                               MPI_STATUS_IGNORE) == MPI_SUCCESS);
    MUST(MPI_File_close(&file) == MPI_SUCCESS);
    if (rank == 0) {
        MUST(rename("new", "final") == 0 && unlink("old") == 0);
        MUST(!deferred || (syscall(SYS_faccessat, AT_FDCWD, "new", F_OK) == 0 &&
                           syscall(SYS_faccessat, AT_FDCWD, "old", F_OK) == 0));
    }
    MPI_Barrier(MPI_COMM_WORLD);
}

static void show(const char *call, long result)
{
    int code = result == -1 ? errno : 0;
    (void)count_names();
    printf("%s = %ld, errno %d; then", call, result, code);
    static const char *const names[] = {"old", "new", "final", "link"};
    for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
        struct stat status = {0};
        (void)lstat(names[i], &status);
        printf(" %s: %o %ld", names[i], status.st_mode,
               S_ISDIR(status.st_mode) ? 0 : (long)status.st_size);
    }
    putchar('\n');
}

static void enter_new_directory(void)
{
    static int number;
    char name[32];
    snprintf(name, sizeof name, "%s%d", number ? "../" : "", number);
    number++;
    MUST((mkdir(name, 0700) == 0 || errno == EEXIST) && chdir(name) == 0);
}

int main(int argc, char **argv)
{
    int rank, ranks;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
#define TRY(call)                     \
    enter_new_directory();            \
    write_checkpoint(rank, argc > 1); \
    if (rank == ranks - 1)            \
        show(#call, call);            \
    MPI_Barrier(MPI_COMM_WORLD);
    PROBES(TRY)
    return MPI_Finalize();
}
