/* Two ranks that use one file through two handles, or from two threads. The argument picks the
 * case. Rank R's bytes all have the value R + 1. */
#include <mpi.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { BLOCK = 4096, MIB = 1 << 20, CREATE = MPI_MODE_RDWR | MPI_MODE_CREATE };

static int rank;
static char bytes[64 * MIB];
static MPI_File file;
static atomic_bool stop;

#define CHECK(condition)                                                           \
    do {                                                                           \
        if (!(condition)) {                                                        \
            fprintf(stderr, "rank %d, line %d: %s\n", rank, __LINE__, #condition); \
            MPI_Abort(MPI_COMM_WORLD, 1);                                          \
        }                                                                          \
    } while (0)

static MPI_File open_data(MPI_Comm comm, int mode)
{
    MPI_File opened;
    MPI_Info info;
    MPI_Info_create(&info);
    MPI_Info_set(info, "cb_buffer_size", "33554432");
    CHECK(MPI_File_open(comm, "data", mode, info, &opened) == MPI_SUCCESS);
    MPI_Info_free(&info);
    MPI_File_set_errhandler(opened, MPI_ERRORS_ARE_FATAL);
    return opened;
}

static void expect(MPI_File handle, MPI_Offset offset, char value)
{
    char found = 0;
    MPI_File_read_at(handle, offset, &found, 1, MPI_BYTE, MPI_STATUS_IGNORE);
    CHECK(found == value);
}

static MPI_Datatype every_other_block(void)
{
    MPI_Datatype block, tile;
    MPI_Type_contiguous(BLOCK, MPI_BYTE, &block);
    MPI_Type_create_resized(block, 0, 2 * BLOCK, &tile);
    MPI_Type_commit(&tile);
    MPI_Type_free(&block);
    return tile;
}

static void interleave(void)
{
    MPI_File_set_view(file, rank * BLOCK, MPI_BYTE, every_other_block(), "native", MPI_INFO_NULL);
}

/* Rank 0 has far less to log, so it is the first to be done with the collective. */
static void read_through_second_handle(void)
{
    file = open_data(MPI_COMM_WORLD, CREATE);
    MPI_File own = open_data(MPI_COMM_SELF, CREATE);
    interleave();
    MPI_File_write_at_all(file, 0, bytes, rank ? 32 * MIB : 2 * BLOCK, MPI_BYTE, MPI_STATUS_IGNORE);
    if (rank == 0)
        expect(own, 64 * MIB - 1, 2);
    MPI_File_close(&own);
    MPI_File_close(&file);
}

static void write_beside_older_reader(void)
{
    file = open_data(MPI_COMM_WORLD, CREATE);
    MPI_File_close(&file);
    MPI_File reader = open_data(MPI_COMM_WORLD, MPI_MODE_RDONLY);
    if (rank == 0) {
        file = open_data(MPI_COMM_SELF, CREATE);
        MPI_File_write_at(file, 0, bytes, 100, MPI_BYTE, MPI_STATUS_IGNORE);
    }
    MPI_Barrier(MPI_COMM_WORLD);
    expect(reader, 99, 1);
    MPI_File_close(&reader);
    if (rank == 0)
        MPI_File_close(&file);
}

static void stat_while_open_elsewhere(void)
{
    struct stat status;
    file = open_data(MPI_COMM_SELF, CREATE);
    MPI_File_write_at(file, rank, bytes, 1, MPI_BYTE, MPI_STATUS_IGNORE);
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 0) {
        MPI_File_close(&file);
        CHECK(stat("data", &status) == 0 && status.st_size == 2);
    }
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 1)
        MPI_File_close(&file);
}

/* Rank 0's open stages; rank 1's, on another node, writes directly and outlives it. */
static void close_before_sharer(void)
{
    for (int turn = 0; turn < 2; turn++) {
        if (rank == turn)
            file = open_data(MPI_COMM_SELF, CREATE);
        MPI_Barrier(MPI_COMM_WORLD);
    }
    for (int turn = 0; turn < 2; turn++) {
        if (rank == turn) {
            MPI_File_write_at(file, rank * MIB, bytes, MIB, MPI_BYTE, MPI_STATUS_IGNORE);
            MPI_File_close(&file);
        }
        MPI_Barrier(MPI_COMM_WORLD);
    }
}

/* Rank 1 writes and closes while the drain for rank 0's close is held up, and its own then fails.
 */
static void close_one_after_another(void)
{
    file = open_data(MPI_COMM_SELF, CREATE);
    MPI_File_set_errhandler(file, MPI_ERRORS_RETURN);
    MPI_Barrier(MPI_COMM_WORLD);
    while (rank == 1 && access("draining", F_OK) < 0)
        usleep(1000);
    MPI_File_write_at(file, rank, bytes, 1, MPI_BYTE, MPI_STATUS_IGNORE);
    CHECK((MPI_File_close(&file) == MPI_SUCCESS) == (rank == 0));
}

static void *keep_reading(void *unused)
{
    for (char byte; !stop;)
        MPI_File_read_at(file, 100, &byte, 1, MPI_BYTE, MPI_STATUS_IGNORE);
    return unused;
}

static void *keep_writing(void *unused)
{
    static char other[MIB];
    memset(other, 99, sizeof other);
    for (MPI_Datatype gaps = every_other_block(); !stop;)
        MPI_File_write_at(file, 100 * MIB, other, 64, gaps, MPI_STATUS_IGNORE);
    return unused;
}

static void beside_thread(void *(*work)(void *), int calls, int count, MPI_Datatype type)
{
    pthread_t thread;
    file = open_data(MPI_COMM_WORLD, CREATE);
    interleave();
    CHECK(pthread_create(&thread, NULL, work, NULL) == 0);
    for (int i = 0; i < calls; i++)
        MPI_File_write_at_all(file, 0, bytes, count, type, MPI_STATUS_IGNORE);
    stop = true;
    CHECK(pthread_join(thread, NULL) == 0);
    MPI_File_close(&file);
}

int main(int argc, char **argv)
{
    int level;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &level);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    CHECK(argc == 2 && level == MPI_THREAD_MULTIPLE);
    memset(bytes, rank + 1, sizeof bytes);
    if (strcmp(argv[1], "second-handle") == 0)
        read_through_second_handle();
    else if (strcmp(argv[1], "older-reader") == 0)
        write_beside_older_reader();
    else if (strcmp(argv[1], "stat") == 0)
        stat_while_open_elsewhere();
    else if (strcmp(argv[1], "sharer") == 0)
        close_before_sharer();
    else if (strcmp(argv[1], "two-closes") == 0)
        close_one_after_another();
    else if (strcmp(argv[1], "reading-thread") == 0)
        beside_thread(keep_reading, 20, BLOCK, MPI_BYTE);
    else
        beside_thread(keep_writing, 1, 32 * MIB / BLOCK, every_other_block());
    MPI_Finalize();
    return 0;
}
