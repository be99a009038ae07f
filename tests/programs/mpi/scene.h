/* Shared by the small MPI programs that each hold a few scenes and play the one that they are
 * given. Every byte that they write is a function of its file offset and of a version, so a reader
 * computes what it expects. Version 0 is a hole. A failed expectation ends the job. */
#pragma once

#include <fcntl.h>
#include <mpi.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { CREATE = MPI_MODE_CREATE | MPI_MODE_RDWR, HOLE = 0 };
#define LENGTH_OF(array) (sizeof(array) / sizeof *(array))

static int rank, ranks;
static const char *doing = ""; /* named in a failure */

static inline void expect_equal(long long got, long long wanted, const char *what, int line)
{
    if (got == wanted)
        return;
    fprintf(stderr, "rank %d, %s, line %d: %s is %lld, not %lld\n", rank, doing, line, what, got,
            wanted);
    exit(1);
}

static inline int class_of(int code)
{
    int class = code;
    if (code != MPI_SUCCESS)
        MPI_Error_class(code, &class);
    return class;
}

#define EQUAL(got, wanted) expect_equal((long long)(got), (long long)(wanted), #got, __LINE__)
#define EXPECT(condition) expect_equal(!!(condition), true, #condition, __LINE__)
#define OK(call) expect_equal(class_of(call), MPI_SUCCESS, #call, __LINE__)

static inline unsigned char byte_at(int64_t offset, int version)
{
    uint64_t mixed = ((uint64_t)offset + 1) * UINT64_C(0x9e3779b97f4a7c15);
    return version == HOLE ? 0 : (unsigned char)(1 + ((mixed >> 48) + (unsigned)version) % 254);
}

static inline void *allocate(size_t size)
{
    void *memory = calloc(size + 1, 1);
    EXPECT(memory);
    return memory;
}

static inline void fill(unsigned char *bytes, int64_t offset, int64_t length, int version)
{
    for (int64_t i = 0; i < length; i++)
        bytes[i] = byte_at(offset + i, version);
}

static inline void compare(const unsigned char *bytes, int64_t offset, int64_t length, int version)
{
    for (int64_t i = 0; i < length; i++) {
        if (bytes[i] == byte_at(offset + i, version))
            continue;
        fprintf(stderr, "rank %d, %s: byte %lld is %d, not %d (version %d)\n", rank, doing,
                (long long)offset + i, bytes[i], byte_at(offset + i, version), version);
        exit(1);
    }
}

static inline void barrier(void)
{
    OK(MPI_Barrier(MPI_COMM_WORLD));
}

static inline int count_of(const MPI_Status *status, MPI_Datatype type)
{
    int count;
    OK(MPI_Get_count(status, type, &count));
    return count;
}

static inline MPI_Datatype committed(MPI_Datatype type)
{
    OK(MPI_Type_commit(&type));
    return type;
}

/* `hint` may be NULL. */
static inline MPI_File open_with(MPI_Comm comm, const char *path, int mode, const char *hint,
                                 const char *value)
{
    MPI_Info info = MPI_INFO_NULL;
    if (hint) {
        OK(MPI_Info_create(&info));
        OK(MPI_Info_set(info, hint, value));
    }
    MPI_File file;
    OK(MPI_File_open(comm, path, mode, info, &file));
    if (hint)
        OK(MPI_Info_free(&info));
    return file;
}

static inline MPI_File open_world(const char *path, int mode)
{
    return open_with(MPI_COMM_WORLD, path, mode, NULL, NULL);
}

static inline bool has_hint(MPI_File file, const char *hint, const char *wanted)
{
    MPI_Info info;
    char value[256];
    int found;
    OK(MPI_File_get_info(file, &info));
    OK(MPI_Info_get(info, hint, sizeof value - 1, value, &found));
    OK(MPI_Info_free(&info));
    return found && strcmp(value, wanted) == 0;
}

/* From `start` on, the ranks own blocks in turn. The filetype is freed at once, as MPI allows. */
static inline void interleave(MPI_File file, MPI_Offset start, MPI_Datatype etype, int block)
{
    MPI_Datatype piece, tile;
    OK(MPI_Type_contiguous(block, MPI_BYTE, &piece));
    if (etype != MPI_BYTE) {
        int size;
        OK(MPI_Type_size(etype, &size));
        OK(MPI_Type_free(&piece));
        OK(MPI_Type_contiguous(block / size, etype, &piece));
    }
    OK(MPI_Type_create_resized(piece, 0, (MPI_Aint)block * ranks, &tile));
    tile = committed(tile);
    OK(MPI_File_set_view(file, start + (MPI_Offset)rank * block, etype, tile, "native",
                         MPI_INFO_NULL));
    OK(MPI_Type_free(&tile));
    OK(MPI_Type_free(&piece));
}

/* put, put_all and get need the default view. */
static inline void put_by(int (*call)(MPI_File, MPI_Offset, const void *, int, MPI_Datatype,
                                      MPI_Status *),
                          MPI_File file, MPI_Offset offset, int length, int version)
{
    unsigned char *bytes = allocate(length);
    MPI_Status status;
    fill(bytes, offset, length, version);
    OK(call(file, offset, bytes, length, MPI_BYTE, &status));
    EQUAL(count_of(&status, MPI_BYTE), length);
    free(bytes);
}

static inline void put(MPI_File file, MPI_Offset offset, int length, int version)
{
    put_by(MPI_File_write_at, file, offset, length, version);
}

/* Each rank writes one block, in rank order from `start`. */
static inline void put_all(MPI_File file, MPI_Offset start, int block, int version)
{
    put_by(MPI_File_write_at_all, file, start + (MPI_Offset)rank * block, block, version);
    barrier();
}

static inline void get(MPI_File file, MPI_Offset offset, int length, int version)
{
    unsigned char *bytes = allocate(length);
    MPI_Status status;
    memset(bytes, 0xff, length);
    OK(MPI_File_read_at(file, offset, bytes, length, MPI_BYTE, &status));
    EQUAL(count_of(&status, MPI_BYTE), length);
    compare(bytes, offset, length, version);
    free(bytes);
}

static inline MPI_Offset size_of(MPI_File file)
{
    MPI_Offset size;
    OK(MPI_File_get_size(file, &size));
    return size;
}

static inline MPI_Offset position_of(MPI_File file)
{
    MPI_Offset position;
    OK(MPI_File_get_position(file, &position));
    return position;
}

/* What the file system itself holds; -1 if there is no such file. These two make raw system calls,
 * since those of the C library would wait for what is pending. */
static inline int64_t stored_size(const char *path)
{
    struct stat status;
    return syscall(SYS_newfstatat, AT_FDCWD, path, &status, 0) < 0 ? -1 : status.st_size;
}

static inline void expect_stored(const char *path, int64_t offset, int64_t length, int version)
{
    enum { STEP = 1 << 18 };
    unsigned char *bytes = allocate(STEP);
    int fd = (int)syscall(SYS_openat, AT_FDCWD, path, O_RDONLY);
    EXPECT(fd >= 0);
    for (int64_t done = 0; done < length; done += STEP) {
        int64_t step = length - done < STEP ? length - done : STEP;
        EQUAL(syscall(SYS_pread64, fd, bytes, step, offset + done), step);
        compare(bytes, offset + done, step, version);
    }
    EQUAL(close(fd), 0);
    free(bytes);
}

static inline void expect_whole(const char *path, int64_t size, int version)
{
    EQUAL(stored_size(path), size);
    expect_stored(path, 0, size, version);
}

/* Collective. Under flush = onclose, shows that all that was written so far is still pending. */
static inline void expect_pending(const char *path)
{
    barrier();
    EQUAL(stored_size(path), 0);
    barrier();
}

/* Collective. Tells the test that the job is here, and sleeps outside MPI until it says to go on.
 */
static inline void pause_at(const char *step)
{
    char name[64];
    barrier();
    snprintf(name, sizeof name, "at-%s", step);
    if (rank == 0)
        EQUAL(close(creat(name, 0600)), 0);
    snprintf(name, sizeof name, "go-%s", step);
    while (access(name, F_OK) < 0)
        usleep(5000);
}

/* A number from /proc/self/status, such as "Threads:" or the mask "SigCgt:". */
static inline unsigned long long process_status(const char *field, int base)
{
    char line[256];
    FILE *stream = fopen("/proc/self/status", "r");
    EXPECT(stream);
    do
        EXPECT(fgets(line, sizeof line, stream));
    while (strncmp(line, field, strlen(field)) != 0);
    EQUAL(fclose(stream), 0);
    return strtoull(line + strlen(field), NULL, base);
}

static inline void start_mpi(int thread_level)
{
    int provided;
    OK(MPI_Init_thread(NULL, NULL, thread_level, &provided));
    EQUAL(provided, thread_level);
    OK(MPI_Comm_rank(MPI_COMM_WORLD, &rank));
    OK(MPI_Comm_size(MPI_COMM_WORLD, &ranks));
}

struct scene {
    const char *name;
    void (*play)(void);
};

/* The whole of main: plays the scenes that the arguments name. */
static inline int play_scenes(const struct scene *scenes, size_t count, char **argv)
{
    start_mpi(MPI_THREAD_SINGLE);
    EXPECT(argv[1]);
    while (*++argv) {
        size_t i = 0;
        doing = *argv;
        while (i < count && strcmp(scenes[i].name, doing) != 0)
            i++;
        EXPECT(i < count);
        scenes[i].play();
        barrier();
    }
    OK(MPI_Finalize());
    return 0;
}
