/* Unusual buffers, views and sizes. Each scene works on a file that bears its name. */
#include "tests/programs/mpi/scene.h"

#include <sys/mman.h>

enum { BLOCK = 4096 };
#define GIB (INT64_C(1) << 30)

/* New types take over the handles of freed ones: nothing may be remembered by handle. */
static void freed_types(void)
{
    MPI_File file = open_world(doing, CREATE);
    interleave(file, 0, MPI_BYTE, BLOCK);
    for (int round = 0; round < 8; round++) {
        unsigned char wanted[BLOCK], spread[8 * BLOCK] = {0};
        MPI_Datatype type;
        MPI_Request request;
        fill(wanted, ((int64_t)round * ranks + rank) * BLOCK, BLOCK, 1);
        for (int i = 0; i < BLOCK; i++)
            spread[i * (round + 1)] = wanted[i];
        OK(MPI_Type_vector(BLOCK, 1, round + 1, MPI_BYTE, &type));
        type = committed(type);
        OK(MPI_File_iwrite(file, spread, 1, type, &request));
        OK(MPI_Type_free(&type));
        OK(MPI_Wait(&request, MPI_STATUS_IGNORE));
    }
    OK(MPI_File_close(&file));
    expect_whole(doing, 8 * ranks * BLOCK, 1);
}

/* One type spans the stack, the heap and static data. */
static void bottom(void)
{
    static unsigned char fixed[BLOCK];
    unsigned char local[BLOCK], *parts[] = {local, allocate(BLOCK), fixed};
    MPI_Aint addresses[3];
    MPI_Datatype type;
    MPI_Status status;
    for (int i = 0; i < 3; i++) {
        fill(parts[i], (rank * 3 + i) * BLOCK, BLOCK, 1);
        OK(MPI_Get_address(parts[i], &addresses[i]));
    }
    OK(MPI_Type_create_hindexed_block(3, BLOCK, addresses, MPI_BYTE, &type));
    type = committed(type);
    MPI_File file = open_world(doing, CREATE);
    OK(MPI_File_write_at_all(file, rank * 3 * BLOCK, MPI_BOTTOM, 1, type, &status));
    EQUAL(count_of(&status, type), 1);
    OK(MPI_File_close(&file));
    expect_whole(doing, ranks * 3 * BLOCK, 1);
    OK(MPI_Type_free(&type));
    free(parts[1]);
}

/* To the host a GPU's memory is a mapping that it may not touch. This MPI knows no GPU, so it
 * passes the buffer to the kernel, which refuses it; a load by the library would be fatal. */
static void device(void)
{
    void *memory = mmap(NULL, 1 << 20, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    EXPECT(memory != MAP_FAILED);
    MPI_File file = open_world(doing, CREATE);
    put(file, 0, BLOCK, 1);
    for (int length = 8; length <= 1 << 20; length *= 64) {
        MPI_Status status;
        int class = class_of(MPI_File_write_at(file, 0, memory, length, MPI_BYTE, &status));
        printf("%d bytes: class %d\n", length, class);
    }
    put(file, BLOCK, BLOCK, 1);
    OK(MPI_File_close(&file));
    expect_whole(doing, 2 * BLOCK, 1);
}

/* Only the last rank has anything to write. The others pass no items, items of no size, or have
 * an empty filetype. */
static void empty(void)
{
    MPI_File file = open_world(doing, CREATE);
    bool writer = rank == ranks - 1;
    unsigned char bytes[BLOCK];
    MPI_Datatype nothing;
    MPI_Status status;
    OK(MPI_Type_contiguous(0, MPI_BYTE, &nothing));
    nothing = committed(nothing);
    OK(MPI_File_write_at_all(file, GIB, NULL, 0, MPI_BYTE, &status));
    EQUAL(count_of(&status, MPI_BYTE), 0);
    EQUAL(size_of(file), 0);
    barrier();
    for (int round = 0; round < 3; round++) {
        MPI_Datatype filetype = round == 2 && !writer ? nothing : MPI_BYTE;
        OK(MPI_File_set_view(file, round * BLOCK, MPI_BYTE, filetype, "native", MPI_INFO_NULL));
        fill(bytes, round * BLOCK, BLOCK, 1);
        if (round == 1 && !writer)
            OK(MPI_File_write_all(file, bytes, 5, nothing, &status));
        else
            OK(MPI_File_write_all(file, bytes, writer ? BLOCK : 0, MPI_BYTE, &status));
        EQUAL(count_of(&status, MPI_BYTE), writer ? BLOCK : 0);
        EQUAL(position_of(file), writer ? BLOCK : 0);
    }
    OK(MPI_File_close(&file));
    OK(MPI_Type_free(&nothing));
    expect_whole(doing, 3 * BLOCK, 1);
}

/* The first call goes to MPI, for the view's fine pieces. Natively it hangs MPICH on NFS. */
static void empty_with_gaps(void)
{
    enum { PIECE = 8, PIECES = 64 };
    MPI_File file = open_world(doing, CREATE);
    MPI_Datatype gaps;
    MPI_Request request;
    MPI_Status status;
    unsigned char bytes[PIECE * PIECES];
    OK(MPI_Type_vector(2, 1, 2, MPI_BYTE, &gaps));
    gaps = committed(gaps);
    interleave(file, 0, MPI_BYTE, PIECE);
    OK(MPI_File_iwrite_at_all(file, 100, bytes, 0, gaps, &request));
    OK(MPI_Wait(&request, MPI_STATUS_IGNORE));
    for (int i = 0; i < PIECES; i++)
        fill(bytes + i * PIECE, (i * ranks + rank) * PIECE, PIECE, 1);
    OK(MPI_File_write_all(file, bytes, sizeof bytes, MPI_BYTE, &status));
    OK(MPI_File_close(&file));
    OK(MPI_Type_free(&gaps));
    expect_whole(doing, ranks * PIECE * PIECES, 1);
}

/* Past 4 GiB by an offset, by a displacement and by the stride of a view. */
static void far(void)
{
    MPI_File file = open_world(doing, CREATE);
    unsigned char bytes[2 * BLOCK];
    MPI_Datatype piece, tile;
    MPI_Offset own = 5 * GIB + rank * BLOCK;
    put_all(file, 4 * GIB - 100, BLOCK, 1);
    OK(MPI_Type_contiguous(BLOCK, MPI_BYTE, &piece));
    OK(MPI_Type_create_resized(piece, 0, 6 * GIB, &tile));
    tile = committed(tile);
    OK(MPI_File_set_view(file, own, MPI_BYTE, tile, "native", MPI_INFO_NULL));
    fill(bytes, own, BLOCK, 1);
    fill(bytes + BLOCK, own + 6 * GIB, BLOCK, 1);
    OK(MPI_File_write_all(file, bytes, 2 * BLOCK, MPI_BYTE, MPI_STATUS_IGNORE));
    barrier();
    EQUAL(size_of(file), 11 * GIB + ranks * BLOCK);
    OK(MPI_File_close(&file));
    expect_stored(doing, 0, BLOCK, HOLE);
    expect_stored(doing, 4 * GIB - 100, ranks * BLOCK, 1);
    expect_stored(doing, 5 * GIB, ranks * BLOCK, 1);
    expect_stored(doing, 11 * GIB, ranks * BLOCK, 1);
    OK(MPI_Type_free(&tile));
    OK(MPI_Type_free(&piece));
}

/* One contiguous buffer of more than 2 GiB. It maps the same few pages again and again, so it
 * costs no memory; their count is odd, so an offset that wraps meets other bytes. */
static void huge_write(void)
{
    enum { PERIOD = 63 * 65536, PERIODS = 521 };
    const int64_t size = (int64_t)PERIOD * PERIODS;
    _Static_assert((int64_t)PERIOD * PERIODS > 2 * GIB, "past 2 GiB");
    int pages = memfd_create("period", 0);
    EXPECT(pages >= 0 && ftruncate(pages, PERIOD) == 0);
    unsigned char *bytes = mmap(NULL, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    EXPECT(bytes != MAP_FAILED);
    for (int64_t at = 0; at < size; at += PERIOD)
        EXPECT(mmap(bytes + at, PERIOD, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, pages, 0) !=
               MAP_FAILED);
    fill(bytes, 0, PERIOD, 1);

    MPI_File file = open_world(doing, CREATE);
    MPI_Status status;
    MPI_Count written;
#if MPI_VERSION >= 4
    OK(MPI_File_write_all_c(file, bytes, size, MPI_BYTE, &status));
    OK(MPI_Get_count_c(&status, MPI_BYTE, &written));
#else
    OK(MPI_File_write_all(file, bytes, (int)(size / 8), MPI_INT64_T, &status));
    written = count_of(&status, MPI_INT64_T) * (MPI_Count)8;
#endif
    EQUAL(written, size);
    EQUAL(position_of(file), size);
    OK(MPI_File_close(&file));

    EQUAL(stored_size(doing), size);
    unsigned char *stored = allocate(PERIOD);
    int fd = open(doing, O_RDONLY);
    EXPECT(fd >= 0);
    for (int i = 0; i < PERIODS; i++) {
        EQUAL(read(fd, stored, PERIOD), PERIOD);
        EQUAL(memcmp(stored, bytes, PERIOD), 0);
    }
    EQUAL(close(fd), 0);
    free(stored);
}

/* Writes at both ends of a view of 10^8 one-byte blocks, and prints the peak memory in KiB. */
static void huge_view(void)
{
    enum { BLOCKS = 100000000, PART = 20000 };
    MPI_File file = open_world(doing, CREATE);
    MPI_Datatype filetype;
    static unsigned char bytes[2 * PART];
    OK(MPI_Type_vector(BLOCKS, 1, 2, MPI_BYTE, &filetype));
    filetype = committed(filetype);
    OK(MPI_File_set_view(file, 0, MPI_BYTE, filetype, "native", MPI_INFO_NULL));
    for (int64_t first = 0; first < BLOCKS; first += BLOCKS - PART) {
        for (int i = 0; i < PART; i++)
            bytes[i] = byte_at(2 * (first + i), 1);
        OK(MPI_File_write_at(file, first, bytes, PART, MPI_BYTE, MPI_STATUS_IGNORE));
    }
    OK(MPI_File_close(&file));
    printf("%llu\n", process_status("VmHWM:", 10));

    int fd = open(doing, O_RDONLY);
    EXPECT(fd >= 0);
    for (int64_t first = 0; first < BLOCKS; first += BLOCKS - PART) {
        EQUAL(pread(fd, bytes, 2 * PART - 1, 2 * first), 2 * PART - 1);
        for (int i = 0; i < PART; i++)
            compare(&bytes[2 * i], 2 * (first + i), 1, 1);
    }
    EQUAL(close(fd), 0);
    OK(MPI_Type_free(&filetype));
}

int main(int argc, char **argv)
{
    static const struct scene scenes[] = {
        {"freed_types", freed_types},
        {"bottom", bottom},
        {"device", device},
        {"empty", empty},
        {"empty_with_gaps", empty_with_gaps},
        {"far", far},
        {"huge_write", huge_write},
        {"huge_view", huge_view},
    };
    (void)argc;
    return play_scenes(scenes, LENGTH_OF(scenes), argv);
}
