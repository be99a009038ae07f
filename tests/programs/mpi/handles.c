/* Several handles on one file. Each scene works on a file that bears its name. Run under
 * flush = onclose, so that whatever a second handle sees was fetched for it. */
#include "tests/programs/mpi/scene.h"

enum { BLOCK = 1000 };
#define ALL (ranks * BLOCK)

static MPI_File open_self(const char *path, int mode)
{
    return open_with(MPI_COMM_SELF, path, mode, NULL, NULL);
}

static MPI_File open_uncached(MPI_Comm comm, int mode)
{
    return open_with(comm, doing, mode, "local_cache", "disable");
}

static void finish(MPI_File *first, MPI_File *second)
{
    OK(MPI_File_close(first));
    OK(MPI_File_close(second));
    barrier();
}

/* Twice, since a handle that caught up once must not think that it always has. */
static void expect_seen(MPI_File writer, MPI_File reader)
{
    for (int round = 1; round <= 2; round++) {
        put_all(writer, 0, round * BLOCK, 10 + round);
        EQUAL(size_of(reader), round * ALL);
        OK(MPI_File_seek(reader, 0, MPI_SEEK_END));
        EQUAL(position_of(reader), round * ALL);
        get(reader, 0, round * ALL, 10 + round);
        barrier();
    }
}

/* In each half a different handle writes last. */
static void expect_ordered(MPI_File first, MPI_File second)
{
    put_all(first, 0, BLOCK, 1);
    put_all(second, 0, 2 * BLOCK, 2);
    put_all(first, ALL, BLOCK, 3);
    finish(&first, &second);
    expect_stored(doing, 0, ALL, 2);
    expect_stored(doing, ALL, ALL, 3);
}

static void two_writers(void)
{
    MPI_File first = open_world(doing, CREATE), second = open_world(doing, CREATE);
    expect_seen(first, second);
    expect_ordered(first, second);
}

/* As PnetCDF does for its independent mode. */
static void self_writers(void)
{
    MPI_File first = open_world(doing, CREATE), second = open_self(doing, MPI_MODE_RDWR);
    expect_seen(first, second);
    expect_ordered(second, first);
}

static void reader_after(void)
{
    MPI_File writer = open_world(doing, CREATE);
    put_all(writer, 0, BLOCK, 1);
    expect_pending(doing);
    MPI_File reader = open_self(doing, MPI_MODE_RDONLY);
    get(reader, 0, ALL, 1);
    barrier();
    expect_seen(writer, reader);
    finish(&reader, &writer);
}

static void reader_before(void)
{
    MPI_File reader = open_world(doing, CREATE);
    OK(MPI_File_close(&reader));
    reader = open_world(doing, MPI_MODE_RDONLY);
    MPI_File writer = open_world(doing, MPI_MODE_WRONLY);
    expect_seen(writer, reader);
    finish(&writer, &reader);
}

static void uncached_after(void)
{
    MPI_File staged = open_world(doing, CREATE);
    put_all(staged, 0, BLOCK, 1);
    expect_pending(doing);
    MPI_File uncached = open_uncached(MPI_COMM_WORLD, CREATE);
    expect_seen(staged, uncached);
    expect_ordered(staged, uncached);
}

static void uncached_before(void)
{
    MPI_File uncached = open_uncached(MPI_COMM_WORLD, CREATE), staged = open_world(doing, CREATE);
    expect_seen(staged, uncached);
    expect_ordered(staged, uncached);
}

/* The handle that stays must go on working, and the cut must take the other's pending bytes. */
static void close_and_cut(void)
{
    MPI_File first = open_world(doing, CREATE), second = open_world(doing, CREATE);
    put_all(first, 0, BLOCK, 1);
    OK(MPI_File_set_size(second, 10));
    EQUAL(size_of(first), 10);
    OK(MPI_File_close(&first));
    put_all(second, ALL, BLOCK, 2);
    OK(MPI_File_close(&second));
    expect_stored(doing, 0, 10, 1);
    expect_stored(doing, 10, ALL - 10, HOLE);
    expect_stored(doing, ALL, ALL, 2);
}

static void append_to_pending(void)
{
    MPI_File first = open_world(doing, CREATE);
    put_all(first, 0, BLOCK, 1);
    MPI_File second = open_world(doing, MPI_MODE_RDWR | MPI_MODE_APPEND);
    EQUAL(position_of(second), ALL);
    finish(&second, &first);
}

static void other_name(void)
{
    MPI_File writer = open_world(doing, CREATE);
    if (rank == 0)
        EQUAL(symlink(doing, "alias"), 0);
    barrier();
    MPI_File reader = open_world("./alias", MPI_MODE_RDWR);
    expect_seen(writer, reader);
    expect_ordered(writer, reader);
}

/* The reader's process has no other handle on the file, and opens it first. */
static void other_process(void)
{
    MPI_File file = open_world(doing, CREATE);
    OK(MPI_File_close(&file));
    if (rank > 0)
        file = open_self(doing, MPI_MODE_RDONLY);
    barrier();
    if (rank == 0)
        file = open_self(doing, MPI_MODE_WRONLY);
    for (int round = 1; round <= 2; round++) {
        if (rank == 0)
            put(file, 0, round * BLOCK, round);
        barrier();
        EQUAL(size_of(file), round * BLOCK);
        if (rank > 0)
            get(file, 0, round * BLOCK, round);
        barrier();
    }
    OK(MPI_File_close(&file));
}

static void many_files(void)
{
    enum { MANY = 20 };
    MPI_File files[MANY];
    char names[MANY][16];
    for (int i = 0; i < MANY; i++) {
        snprintf(names[i], sizeof names[i], "many.%d", i);
        files[i] = open_world(names[i], CREATE);
    }
    for (int i = 0; i < MANY; i++)
        put_all(files[i], 0, BLOCK, i + 1);
    for (int i = 0; i < MANY; i++) {
        int which = i * 7 % MANY;
        expect_pending(names[which]);
        OK(MPI_File_close(&files[which]));
        expect_whole(names[which], ALL, which + 1);
    }
}

/* Two jobs take turns on one file, as the test lets them. The second one's settings come from its
 * environment. */
static void first_job(void)
{
    pause_at("first-open");
    MPI_File file = open_world("common", CREATE);
    pause_at("first-write");
    put_all(file, 0, 2 * BLOCK, 1);
    pause_at("first-rewrite");
    get(file, 0, ALL, 2);
    put_all(file, ALL, BLOCK, 3);
    pause_at("first-close");
    OK(MPI_File_close(&file));
    expect_stored("common", 0, ALL, 2);
    expect_stored("common", ALL, ALL, 3);
}

static void second_job(void)
{
    pause_at("second-open");
    MPI_File file = open_world("common", CREATE);
    pause_at("second-write");
    EQUAL(size_of(file), 2 * ALL);
    get(file, 0, 2 * ALL, 1);
    barrier();
    put_all(file, 0, 2 * BLOCK, 2);
    pause_at("second-close");
    get(file, ALL, ALL, 3);
    OK(MPI_File_close(&file));
}

int main(int argc, char **argv)
{
    static const struct scene scenes[] = {
        {"two_writers", two_writers},       {"self_writers", self_writers},
        {"reader_after", reader_after},     {"reader_before", reader_before},
        {"uncached_after", uncached_after}, {"uncached_before", uncached_before},
        {"close_and_cut", close_and_cut},   {"append", append_to_pending},
        {"other_name", other_name},         {"other_process", other_process},
        {"many_files", many_files},         {"first_job", first_job},
        {"second_job", second_job},
    };
    (void)argc;
    return play_scenes(scenes, LENGTH_OF(scenes), argv);
}
