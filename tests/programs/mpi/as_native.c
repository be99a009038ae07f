/* What a program can do natively, at the edge of its limits and of what MPI accepts. The scenes
 * that print are compared with a run without Spillway. */
#include "tests/programs/mpi/scene.h"

#include <signal.h>
#include <sys/resource.h>

enum { BLOCK = 1000, MIB = 1 << 20 };

static void set_limit(int resource, rlim_t soft, rlim_t hard)
{
    EQUAL(setrlimit(resource, &(struct rlimit){soft, hard}), 0);
}

static const char *name_of(int number)
{
    static char name[32];
    snprintf(name, sizeof name, "%s.%d", doing, number);
    return name;
}

static MPI_File *open_many(MPI_Comm comm, int count)
{
    MPI_File *files = allocate(count * sizeof(MPI_File));
    for (int i = 0; i < count; i++) {
        files[i] = open_with(comm, name_of(i), CREATE, NULL, NULL);
        put(files[i], rank * BLOCK, BLOCK, 1);
    }
    return files;
}

static void close_many(MPI_File *files, int count)
{
    for (int i = 0; i < count; i++) {
        OK(MPI_File_close(&files[i]));
        barrier();
        expect_whole(name_of(i), ranks * BLOCK, 1);
    }
    free(files);
}

static void hard_limit(void)
{
    set_limit(RLIMIT_NOFILE, 1024, 1024);
    close_many(open_many(MPI_COMM_SELF, 900), 900);
}

/* Prints how many descriptors select() could still take, and then writes with all of them gone. */
static void soft_limit(void)
{
    set_limit(RLIMIT_NOFILE, 1024, 4096);
    MPI_File *files = open_many(MPI_COMM_SELF, 100);
    int taken[1024], count = 0, fd;
    while ((fd = open("/", O_RDONLY)) >= 0 && fd < FD_SETSIZE)
        taken[count++] = fd;
    if (fd >= 0)
        EQUAL(close(fd), 0);
    printf("%d\n", count);
    put(files[0], 0, MIB, 1);
    OK(MPI_File_set_size(files[0], BLOCK));
    while (count > 0)
        EQUAL(close(taken[--count]), 0);
    close_many(files, 100);
}

/* Rewrites a file that is as long as the limit, so that its log is longer. SIGXFSZ is fatal. */
static void within_size_limit(void)
{
    enum { LIMIT = 100 * 1024 };
    OK(MPI_File_close((MPI_File[]){open_world(doing, CREATE)})); /* MPI makes files of its own */
    set_limit(RLIMIT_FSIZE, LIMIT, RLIM_INFINITY);
    MPI_File file = open_world(doing, CREATE);
    for (int version = 1; version <= 8; version++)
        put(file, 0, LIMIT, version);
    OK(MPI_File_close(&file));
    expect_whole(doing, LIMIT, 8);
    set_limit(RLIMIT_FSIZE, RLIM_INFINITY, RLIM_INFINITY);
}

static void show(const char *what, int code, const MPI_Status *status, MPI_File file)
{
    if (rank == 0)
        printf("%s: %s, %d bytes, at %lld\n", what, code == MPI_SUCCESS ? "accepted" : "refused",
               code == MPI_SUCCESS ? count_of(status, MPI_BYTE) : 0, (long long)position_of(file));
}

static void write_beyond(MPI_Offset offset)
{
    MPI_File file = open_world(doing, CREATE);
    MPI_Status status;
    put_all(file, 0, BLOCK, 1);
    if (rank == 0) {
        int code = MPI_File_write_at(file, offset, "beyond", 6, MPI_BYTE, &status);
        EXPECT(code != MPI_SUCCESS || count_of(&status, MPI_BYTE) < 6);
        show(doing, code, &status, file);
    }
    put_all(file, ranks * BLOCK, BLOCK, 1);
    OK(MPI_File_close(&file));
    barrier();
    expect_whole(doing, 2 * ranks * BLOCK, 1);
}

static void beyond_size_limit(void)
{
    EXPECT(signal(SIGXFSZ, SIG_IGN) != SIG_ERR);
    set_limit(RLIMIT_FSIZE, 64 * MIB, RLIM_INFINITY);
    write_beyond(64 * MIB);
}

static void beyond_file_system(void)
{
    write_beyond(INT64_C(1) << 60);
}

#define SHOW(call) show(#call, call, &status, file)

static void odd_arguments(void)
{
    MPI_File file = open_world(doing, CREATE);
    MPI_Status status;
    unsigned char bytes[64], got[16] = {0};
    fill(bytes, 0, sizeof bytes, 2);
    put_all(file, 0, BLOCK, 1);
    OK(MPI_File_set_view(file, rank * BLOCK, MPI_INT, MPI_INT, "native", MPI_INFO_NULL));
    SHOW(MPI_File_write(file, bytes, 8, MPI_BYTE, &status));
    SHOW(MPI_File_write(file, bytes + 8, 6, MPI_BYTE, &status));
    SHOW(MPI_File_write(file, bytes + 14, 2, MPI_INT, &status));
    SHOW(MPI_File_write_all(file, bytes + 22, 3, MPI_BYTE, &status));
    SHOW(MPI_File_read(file, got, 5, MPI_BYTE, &status));
    SHOW(MPI_File_write_at(file, 20, bytes, 7, MPI_BYTE, &status));
    SHOW(MPI_File_write(file, bytes + 32, 4, MPI_BYTE, &status));
    SHOW(MPI_File_write(file, bytes + 36, 1, MPI_BYTE, &status));
    OK(MPI_File_seek(file, 1, MPI_SEEK_CUR));
    SHOW(MPI_File_write(file, bytes + 40, 8, MPI_BYTE, &status));
    SHOW(MPI_File_read_at(file, 1, got + 5, 11, MPI_BYTE, &status));
    SHOW(MPI_File_write_at(file, -1, bytes, 0, MPI_BYTE, &status));
    SHOW(MPI_File_read_at(file, -1, got, 0, MPI_BYTE, &status));
    for (size_t i = 0; rank == 0 && i < sizeof got; i++)
        printf("%d\n", got[i]);
    OK(MPI_File_close(&file));
}

static MPI_Info info_of(MPI_File file)
{
    MPI_Info info;
    OK(MPI_File_get_info(file, &info));
    return info;
}

/* Under a rule that gives files named *.ruled sync = local. */
static void reported_hints(void)
{
    MPI_File ruled = open_with(MPI_COMM_WORLD, "a.ruled", CREATE, "local_cache_fence_limit", "5");
    MPI_File reader = open_world("a.ruled", MPI_MODE_RDONLY), next;
    MPI_Info of_ruled = info_of(ruled), of_reader = info_of(reader);
    EXPECT(has_hint(ruled, "local_cache_sync", "local"));
    EXPECT(has_hint(reader, "local_cache", "disable"));

    OK(MPI_File_open(MPI_COMM_WORLD, "second", CREATE, of_ruled, &next));
    EXPECT(has_hint(next, "local_cache_sync", "global"));
    EXPECT(has_hint(next, "local_cache_fence_limit", "5"));
    OK(MPI_File_set_info(next, of_reader));
    EXPECT(has_hint(next, "local_cache", "enable") && has_hint(next, "local_cache_sync", "global"));
    put_all(next, 0, BLOCK, 1);
    OK(MPI_File_close(&next));

    OK(MPI_Info_set(of_reader, "local_cache_close", "finalize"));
    OK(MPI_File_open(MPI_COMM_WORLD, "third", CREATE, of_reader, &next));
    EXPECT(has_hint(next, "local_cache_close", "finalize"));
    put_all(next, 0, BLOCK, 1);
    OK(MPI_File_close(&next));

    OK(MPI_File_set_info(ruled, of_reader));
    EXPECT(has_hint(ruled, "local_cache_close", "finalize"));
    OK(MPI_File_set_info(ruled, of_ruled));
    EXPECT(has_hint(ruled, "local_cache_close", "wait"));
    OK(MPI_File_close(&reader));
    OK(MPI_File_close(&ruled));
    OK(MPI_Info_free(&of_ruled));
    OK(MPI_Info_free(&of_reader));
}

int main(int argc, char **argv)
{
    static const struct scene scenes[] = {
        {"hard_limit", hard_limit},
        {"soft_limit", soft_limit},
        {"within_size_limit", within_size_limit},
        {"beyond_size_limit", beyond_size_limit},
        {"beyond_file_system", beyond_file_system},
        {"odd_arguments", odd_arguments},
        {"reported_hints", reported_hints},
    };
    (void)argc;
    return play_scenes(scenes, LENGTH_OF(scenes), argv);
}
