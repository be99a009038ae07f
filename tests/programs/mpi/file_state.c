/* The calls that ask for or change a file's state, made while bytes are pending. Each scene works
 * on a file that bears its name. Run under flush = onclose. */
#include "tests/programs/mpi/scene.h"

enum { BLOCK = 1000 };
#define ALL (ranks * BLOCK)

static MPI_File with_pending(int mode)
{
    MPI_File file = open_world(doing, CREATE | mode);
    put_all(file, 0, BLOCK, 1);
    expect_pending(doing);
    return file;
}

static void finish(MPI_File *file)
{
    OK(MPI_File_close(file));
    barrier();
}

static MPI_Offset after_seek(MPI_File file, MPI_Offset offset, int whence)
{
    OK(MPI_File_seek(file, offset, whence));
    return position_of(file);
}

/* None of these needs the drain. */
static void seek(void)
{
    enum { INTS = BLOCK / sizeof(int) };
    MPI_File file = with_pending(0);
    MPI_Offset offset;
    EQUAL(size_of(file), ALL);
    EQUAL(after_seek(file, -10, MPI_SEEK_END), ALL - 10);
    EQUAL(after_seek(file, -5, MPI_SEEK_CUR), ALL - 15);
    EQUAL(after_seek(file, ALL + 7, MPI_SEEK_SET), ALL + 7);
    EQUAL(size_of(file), ALL);

    interleave(file, 0, MPI_INT, BLOCK);
    EQUAL(position_of(file), 0);
    EQUAL(after_seek(file, 0, MPI_SEEK_END), INTS);
    OK(MPI_File_get_byte_offset(file, INTS + 1, &offset));
    EQUAL(offset, ALL + rank * BLOCK + sizeof(int));
    barrier();
    unsigned char bytes[BLOCK];
    fill(bytes, ALL + rank * BLOCK, BLOCK, 1);
    OK(MPI_File_write(file, bytes, INTS, MPI_INT, MPI_STATUS_IGNORE));
    barrier();
    EQUAL(size_of(file), 2 * ALL);
    EQUAL(after_seek(file, -1, MPI_SEEK_END), 2 * INTS - 1);
    expect_pending(doing);
    finish(&file);
    expect_whole(doing, 2 * ALL, 1);
}

static void seek_shared(void)
{
    MPI_File file = with_pending(0);
    MPI_Offset position;
    OK(MPI_File_seek_shared(file, -10, MPI_SEEK_END));
    OK(MPI_File_get_position_shared(file, &position));
    EQUAL(position, ALL - 10);
    finish(&file);
}

/* The end of the file is where the pending bytes end, and a hole below them reads as zeros. */
static void short_read(void)
{
    MPI_File file = with_pending(0);
    unsigned char bytes[BLOCK];
    MPI_Status status;
    if (rank == 0)
        put(file, 2 * ALL, 100, 1);
    barrier();
    get(file, ALL + 10, 100, HOLE);
    OK(MPI_File_read_at(file, 2 * ALL + 40, bytes, BLOCK, MPI_BYTE, &status));
    EQUAL(count_of(&status, MPI_BYTE), 60);
    compare(bytes, 2 * ALL + 40, 60, 1);
    OK(MPI_File_read_at(file, 3 * ALL, bytes, BLOCK, MPI_BYTE, &status));
    EQUAL(count_of(&status, MPI_BYTE), 0);
    finish(&file);
}

/* Bytes that were cut off while pending never come back. */
static void set_size(void)
{
    MPI_File file = with_pending(0);
    OK(MPI_File_set_size(file, 100));
    EQUAL(size_of(file), 100);
    EQUAL(after_seek(file, 0, MPI_SEEK_END), 100);
    barrier();
    put_all(file, 2 * ALL, BLOCK, 2);
    EQUAL(size_of(file), 3 * ALL);
    barrier();
    OK(MPI_File_set_size(file, 4 * ALL));
    EQUAL(size_of(file), 4 * ALL);
    finish(&file);
    EQUAL(stored_size(doing), 4 * ALL);
    expect_stored(doing, 0, 100, 1);
    expect_stored(doing, 100, 2 * ALL - 100, HOLE);
    expect_stored(doing, 2 * ALL, ALL, 2);
    expect_stored(doing, 3 * ALL, ALL, HOLE);
}

/* ROMIO preallocates by reading and rewriting the whole file. */
static void preallocate(void)
{
    MPI_File file = with_pending(0);
    OK(MPI_File_preallocate(file, 100));
    EQUAL(size_of(file), ALL);
    barrier();
    put_all(file, 0, BLOCK, 2);
    OK(MPI_File_preallocate(file, 3 * ALL));
    EQUAL(size_of(file), 3 * ALL);
    barrier();
    put_all(file, ALL, BLOCK, 2);
    finish(&file);
    EQUAL(stored_size(doing), 3 * ALL);
    expect_stored(doing, 0, 2 * ALL, 2);
}

static void atomic(void)
{
    MPI_File file = with_pending(0);
    int flag;
    OK(MPI_File_set_atomicity(file, true));
    OK(MPI_File_get_atomicity(file, &flag));
    EXPECT(flag);
    put_all(file, 0, BLOCK, 2);
    expect_whole(doing, ALL, 2);
    barrier();
    OK(MPI_File_set_atomicity(file, false));
    put_all(file, ALL, BLOCK, 2);
    EQUAL(stored_size(doing), ALL);
    barrier();
    finish(&file);
    expect_whole(doing, 2 * ALL, 2);
}

/* external32 is big-endian. The individual pointer must move here too. */
static void external32(void)
{
    MPI_File file = with_pending(0);
    unsigned char bytes[8];
    int values[2], again[2] = {0};
    fill(bytes, rank * 8, 8, 2);
    for (int i = 0; i < 2; i++)
        values[i] = (int)((uint32_t)bytes[4 * i] << 24 | bytes[4 * i + 1] << 16 |
                          bytes[4 * i + 2] << 8 | bytes[4 * i + 3]);
    OK(MPI_File_set_view(file, rank * 8, MPI_INT, MPI_INT, "external32", MPI_INFO_NULL));
    OK(MPI_File_write(file, &values[0], 1, MPI_INT, MPI_STATUS_IGNORE));
    OK(MPI_File_write_all(file, &values[1], 1, MPI_INT, MPI_STATUS_IGNORE));
    EQUAL(position_of(file), 2);
    barrier();
    OK(MPI_File_read_at(file, 0, again, 2, MPI_INT, MPI_STATUS_IGNORE));
    EQUAL(memcmp(again, values, sizeof values), 0);
    OK(MPI_File_set_view(file, 0, MPI_BYTE, MPI_BYTE, "native", MPI_INFO_NULL));
    put_all(file, ALL, BLOCK, 1);
    finish(&file);
    expect_stored(doing, 0, ranks * 8, 2);
    expect_stored(doing, ranks * 8, 2 * ALL - ranks * 8, 1);
}

static void append(void)
{
    MPI_File file = with_pending(0);
    unsigned char bytes[BLOCK];
    finish(&file);
    file = open_world(doing, MPI_MODE_WRONLY | MPI_MODE_APPEND);
    EQUAL(position_of(file), ALL);
    OK(MPI_File_seek(file, rank * BLOCK, MPI_SEEK_CUR));
    fill(bytes, ALL + rank * BLOCK, BLOCK, 1);
    OK(MPI_File_write_all(file, bytes, BLOCK, MPI_BYTE, MPI_STATUS_IGNORE));
    put_all(file, 0, BLOCK, 2); /* unlike O_APPEND, the mode only places the pointers */
    finish(&file);
    EQUAL(stored_size(doing), 2 * ALL);
    expect_stored(doing, 0, ALL, 2);
    expect_stored(doing, ALL, ALL, 1);
}

static void sequential(void)
{
    MPI_File file = open_world(doing, MPI_MODE_CREATE | MPI_MODE_WRONLY | MPI_MODE_SEQUENTIAL);
    unsigned char bytes[BLOCK];
    fill(bytes, rank * BLOCK, BLOCK, 1);
    OK(MPI_File_write_ordered(file, bytes, BLOCK, MPI_BYTE, MPI_STATUS_IGNORE));
    OK(MPI_File_set_view(file, MPI_DISPLACEMENT_CURRENT, MPI_INT, MPI_INT, "native",
                         MPI_INFO_NULL));
    fill(bytes, ALL + rank * BLOCK, BLOCK, 1);
    OK(MPI_File_write_ordered(file, bytes, BLOCK / sizeof(int), MPI_INT, MPI_STATUS_IGNORE));
    finish(&file);
    expect_whole(doing, 2 * ALL, 1);
}

static void delete_on_close(void)
{
    MPI_File file = with_pending(MPI_MODE_DELETE_ON_CLOSE);
    get(file, 0, ALL, 1);
    barrier();
    put_all(file, ALL, BLOCK, 1);
    finish(&file);
    EQUAL(stored_size(doing), -1);
}

/* A new file of the same name owes nothing to the old one. */
static void delete_and_remake(void)
{
    MPI_File file = with_pending(0);
    finish(&file);
    if (rank == 0)
        OK(MPI_File_delete(doing, MPI_INFO_NULL));
    barrier();
    EQUAL(stored_size(doing), -1);
    barrier();
    file = open_world(doing, CREATE | MPI_MODE_EXCL);
    EQUAL(size_of(file), 0);
    barrier();
    put_all(file, 0, 10, 2);
    finish(&file);
    expect_whole(doing, ranks * 10, 2);
}

/* What the program asks about its handle is what it gave, whatever the library does underneath. */
static void getters(void)
{
    MPI_File file = with_pending(MPI_MODE_UNIQUE_OPEN);
    MPI_Datatype etype, filetype;
    MPI_Offset displacement;
    MPI_Aint extent, lower;
    MPI_Group group, world;
    char representation[MPI_MAX_DATAREP_STRING];
    int mode, likeness;
    OK(MPI_File_get_amode(file, &mode));
    EQUAL(mode, CREATE | MPI_MODE_UNIQUE_OPEN);
    OK(MPI_File_get_group(file, &group));
    OK(MPI_Comm_group(MPI_COMM_WORLD, &world));
    OK(MPI_Group_compare(group, world, &likeness));
    EQUAL(likeness, MPI_IDENT);
    EXPECT(MPI_File_f2c(MPI_File_c2f(file)) == file);
    interleave(file, 16, MPI_INT, BLOCK);
    OK(MPI_File_get_view(file, &displacement, &etype, &filetype, representation));
    EQUAL(displacement, 16 + rank * BLOCK);
    EQUAL(strcmp(representation, "native"), 0);
    OK(MPI_Type_get_extent(filetype, &lower, &extent));
    EQUAL(extent, ALL);
    OK(MPI_File_get_type_extent(file, MPI_DOUBLE, &extent));
    EQUAL(extent, sizeof(double));
#if MPI_VERSION >= 4
    MPI_Count large;
    OK(MPI_File_get_type_extent_c(file, filetype, &large));
    EQUAL(large, ALL);
#endif
    OK(MPI_Type_free(&filetype));
    OK(MPI_Group_free(&group));
    OK(MPI_Group_free(&world));
    expect_pending(doing);
    finish(&file);
}

static void set_hint(MPI_File file, const char *hint, const char *value)
{
    MPI_Info info;
    OK(MPI_Info_create(&info));
    OK(MPI_Info_set(info, hint, value));
    OK(MPI_File_set_info(file, info));
    OK(MPI_Info_free(&info));
}

/* Some settings can change while the file is open. For the rest, get_info keeps the old value. */
static void set_info(void)
{
    MPI_File file = with_pending(0);
    set_hint(file, "cb_buffer_size", "123456");
#ifdef MPICH_NAME /* Open MPI goes on reporting the value that it had at the open */
    EXPECT(has_hint(file, "cb_buffer_size", "123456"));
#endif
    set_hint(file, "local_cache_flush_flag", "immediate");
    set_hint(file, "local_cache_sync", "local");
    EXPECT(has_hint(file, "local_cache_sync", "local"));
    OK(MPI_File_sync(file));
    expect_pending(doing);
    EXPECT(has_hint(file, "local_cache", "enable"));
    EXPECT(has_hint(file, "local_cache_flush_flag", "onclose"));
    barrier();
    set_hint(file, "local_cache", "disable");
    put_all(file, 0, BLOCK, 2);
    EXPECT(has_hint(file, "local_cache", "disable"));
    expect_whole(doing, ALL, 2);
    finish(&file);
    expect_whole(doing, ALL, 2);
}

int main(int argc, char **argv)
{
    static const struct scene scenes[] = {
        {"seek", seek},
        {"seek_shared", seek_shared},
        {"short_read", short_read},
        {"set_size", set_size},
        {"preallocate", preallocate},
        {"atomic", atomic},
        {"external32", external32},
        {"append", append},
        {"sequential", sequential},
        {"delete_on_close", delete_on_close},
        {"delete", delete_and_remake},
        {"getters", getters},
        {"set_info", set_info},
    };
    (void)argc;
    return play_scenes(scenes, LENGTH_OF(scenes), argv);
}
