/* Every form of reading and writing, with its large-count twin where the MPI has one. Each form
 * works on a file that bears its name. Run under flush = onclose. */
#include "tests/programs/mpi/scene.h"

enum { BLOCK = 1000, INTS = BLOCK / sizeof(int), ROUNDS = 3 };
enum pointer { EXPLICIT, INDIVIDUAL, SHARED, ORDERED };

// clang-format off
/* X(call, its arguments before the buffer, how it ends, the call that ends it, pointer) */
#define FORMS(X, read)                                                          \
    X(read,                  HERE, BLOCKING,    none,                INDIVIDUAL) \
    X(read##_all,            HERE, BLOCKING,    none,                INDIVIDUAL) \
    X(read##_at,             AT,   BLOCKING,    none,                EXPLICIT)   \
    X(read##_at_all,         AT,   BLOCKING,    none,                EXPLICIT)   \
    X(read##_shared,         HERE, BLOCKING,    none,                SHARED)     \
    X(read##_ordered,        HERE, BLOCKING,    none,                ORDERED)    \
    X(i##read,               HERE, NONBLOCKING, none,                INDIVIDUAL) \
    X(i##read##_all,         HERE, NONBLOCKING, none,                INDIVIDUAL) \
    X(i##read##_at,          AT,   NONBLOCKING, none,                EXPLICIT)   \
    X(i##read##_at_all,      AT,   NONBLOCKING, none,                EXPLICIT)   \
    X(i##read##_shared,      HERE, NONBLOCKING, none,                SHARED)     \
    X(read##_all_begin,      HERE, SPLIT,       read##_all_end,      INDIVIDUAL) \
    X(read##_at_all_begin,   AT,   SPLIT,       read##_at_all_end,   EXPLICIT)   \
    X(read##_ordered_begin,  HERE, SPLIT,       read##_ordered_end,  ORDERED)
// clang-format on

#define HERE(call, ...) call(file, bytes, INTS, MPI_INT, ##__VA_ARGS__)
#define AT(call, ...) call(file, offset, bytes, INTS, MPI_INT, ##__VA_ARGS__)
#define BLOCKING(call, where, end) OK(where(call, status))
#define NONBLOCKING(call, where, end) \
    MPI_Request request;              \
    OK(where(call, &request));        \
    OK(MPI_Wait(&request, status))
#define SPLIT(call, where, end) \
    OK(where(call));            \
    OK(MPI_File_##end(file, bytes, status))

#define DEFINE(name, where, manner, end, pointer)                                            \
    static void by_##name(MPI_File file, MPI_Offset offset, void *bytes, MPI_Status *status) \
    {                                                                                        \
        (void)offset;                                                                        \
        manner(MPI_File_##name, where, end);                                                 \
    }
#define ROW(name, where, manner, end, pointer) {#name, by_##name, pointer},
#if MPI_VERSION >= 4
#define DEFINE_BOTH(name, ...) DEFINE(name, __VA_ARGS__) DEFINE(name##_c, __VA_ARGS__)
#define BOTH_ROWS(name, ...) ROW(name, __VA_ARGS__) ROW(name##_c, __VA_ARGS__)
#else
#define DEFINE_BOTH DEFINE
#define BOTH_ROWS ROW
#endif

FORMS(DEFINE_BOTH, read)
FORMS(DEFINE_BOTH, write)

static const struct form {
    const char *name;
    void (*call)(MPI_File file, MPI_Offset offset, void *bytes, MPI_Status *status);
    enum pointer pointer;
} read_forms[] = {FORMS(BOTH_ROWS, read)}, write_forms[] = {FORMS(BOTH_ROWS, write)};

/* The shared pointer needs one view for all ranks. Either way they own the blocks in turn. */
static void set_view(MPI_File file, const struct form *form)
{
    if (form->pointer == SHARED || form->pointer == ORDERED)
        OK(MPI_File_set_view(file, 0, MPI_INT, MPI_INT, "native", MPI_INFO_NULL));
    else
        interleave(file, 0, MPI_INT, BLOCK);
}

static void transfer(MPI_File file, const struct form *form, int round, void *bytes)
{
    MPI_Status status;
    MPI_Count elements;
    memset(&status, 0x55, sizeof status);
    for (int turn = 0; turn < ranks; turn++) {
        if (turn == rank)
            form->call(file, (MPI_Offset)round * INTS, bytes, &status);
        if (form->pointer == SHARED)
            barrier();
    }
    EQUAL(count_of(&status, MPI_INT), INTS);
    OK(MPI_Get_elements_x(&status, MPI_INT, &elements));
    EQUAL(elements, INTS);
    EQUAL(position_of(file), form->pointer == INDIVIDUAL ? (round + 1) * INTS : 0);
}

static int64_t offset_of(int round)
{
    return ((int64_t)round * ranks + rank) * BLOCK;
}

/* A write by the shared pointer must land over the pending bytes below it. */
static void writes(void)
{
    for (const struct form *form = write_forms; form < write_forms + LENGTH_OF(write_forms);
         form++) {
        unsigned char bytes[BLOCK];
        doing = form->name;
        MPI_File file = open_world(form->name, CREATE);
        put_all(file, 0, ROUNDS * BLOCK, 1);
        set_view(file, form);
        for (int round = 0; round < ROUNDS; round++) {
            fill(bytes, offset_of(round), BLOCK, 2);
            transfer(file, form, round, bytes);
        }
        if (form->pointer != SHARED)
            expect_pending(form->name);
        OK(MPI_File_close(&file));
        EXPECT(file == MPI_FILE_NULL);
        barrier();
        expect_whole(form->name, (int64_t)ROUNDS * ranks * BLOCK, 2);
    }
}

/* Each rank reads bytes that are pending, most of them in another rank's log. */
static void reads(void)
{
    for (const struct form *form = read_forms; form < read_forms + LENGTH_OF(read_forms); form++) {
        doing = form->name;
        MPI_File file = open_world(form->name, CREATE);
        put_all(file, 0, ROUNDS * BLOCK, 1);
        set_view(file, form);
        expect_pending(form->name);
        for (int round = 0; round < ROUNDS; round++) {
            unsigned char bytes[BLOCK] = {0};
            transfer(file, form, round, bytes);
            compare(bytes, offset_of(round), BLOCK, 1);
        }
        OK(MPI_File_close(&file));
    }
}

static void expect_shared_at(MPI_File file, MPI_Offset wanted)
{
    MPI_Offset position;
    OK(MPI_File_get_position_shared(file, &position));
    EQUAL(position, wanted);
    barrier();
}

/* Rank r writes r blocks. */
static void put_in_order(MPI_File file, int64_t *end)
{
    unsigned char *bytes = allocate((size_t)rank * BLOCK);
    fill(bytes, *end + (int64_t)rank * (rank - 1) / 2 * BLOCK, (int64_t)rank * BLOCK, 1);
    OK(MPI_File_write_ordered(file, bytes, rank * INTS, MPI_INT, MPI_STATUS_IGNORE));
    free(bytes);
    *end += (int64_t)ranks * (ranks - 1) / 2 * BLOCK;
    expect_shared_at(file, *end / (int64_t)sizeof(int));
}

/* Between ordered writes, one rank moves the pointer alone, and then all of them move it back. */
static void ordered(void)
{
    MPI_File file = open_world(doing, CREATE);
    unsigned char bytes[BLOCK];
    int64_t end = 0;
    OK(MPI_File_set_view(file, 0, MPI_INT, MPI_INT, "native", MPI_INFO_NULL));
    put_in_order(file, &end);
    put_in_order(file, &end);
    expect_pending(doing);
    fill(bytes, end, BLOCK, 1);
    if (rank == ranks - 1)
        OK(MPI_File_write_shared(file, bytes, INTS, MPI_INT, MPI_STATUS_IGNORE));
    end += BLOCK;
    put_in_order(file, &end);
    OK(MPI_File_seek_shared(file, -INTS, MPI_SEEK_CUR));
    end -= BLOCK;
    put_in_order(file, &end);
    OK(MPI_File_close(&file));
    barrier();
    expect_whole(doing, end, 1);
}

/* All ranks race for the pointer right after ordered writes. Each block then names its writer. */
static void race_after_ordered(void)
{
    enum { EACH = 20 };
    MPI_File file = open_world(doing, CREATE);
    int own[2] = {rank, -1}, found[2], *counts = allocate((size_t)ranks * sizeof(int));
    OK(MPI_File_write_ordered(file, own, 2, MPI_INT, MPI_STATUS_IGNORE));
    for (own[1] = 0; own[1] < EACH; own[1]++)
        OK(MPI_File_write_shared(file, own, 2, MPI_INT, MPI_STATUS_IGNORE));
    barrier();
    expect_shared_at(file, (EACH + 1) * ranks * (int)sizeof own);
    OK(MPI_File_write_ordered(file, own, 2, MPI_INT, MPI_STATUS_IGNORE));
    OK(MPI_File_close(&file));
    FILE *in = fopen(doing, "r");
    EXPECT(in);
    for (int i = 0; i < (EACH + 2) * ranks; i++) {
        EQUAL(fread(found, sizeof found, 1, in), 1);
        EXPECT(found[0] >= 0 && found[0] < ranks);
        EQUAL(found[1], counts[found[0]]++ - 1);
        EXPECT((found[1] >= 0 && found[1] < EACH) || found[0] == i % ranks);
    }
    EQUAL(fgetc(in), EOF);
    EQUAL(fclose(in), 0);
    free(counts);
}

/* Each rank opens the file by itself. On one node those opens share a ledger. */
static void pointers_of_two_opens(void)
{
    MPI_File file = open_with(MPI_COMM_SELF, doing, CREATE, NULL, NULL);
    OK(MPI_File_write_ordered(file, &ranks, 1, MPI_INT, MPI_STATUS_IGNORE));
    for (int i = 2; i < 6; i++) {
        barrier();
        OK(MPI_File_write_shared(file, &ranks, 1, MPI_INT, MPI_STATUS_IGNORE));
        barrier();
        expect_shared_at(file, i * (int)sizeof ranks);
    }
    OK(MPI_File_close(&file));
}

/* Nobody has used the pointer alone, so it is still behind in MPI when each of these needs it. */
static void calls_after_ordered(void)
{
    enum { SEEK, VIEW, ATOMIC, CLOSE };
    for (int call = SEEK; call <= CLOSE; call++) {
        MPI_File file = open_world(doing, CREATE);
        OK(MPI_File_write_ordered(file, &rank, 1, MPI_INT, MPI_STATUS_IGNORE));
        if (call == SEEK)
            OK(MPI_File_seek_shared(file, ranks * (int)sizeof rank, MPI_SEEK_CUR));
        if (call == VIEW)
            OK(MPI_File_set_view(file, 0, MPI_BYTE, MPI_BYTE, "native", MPI_INFO_NULL));
        if (call == ATOMIC)
            OK(MPI_File_set_atomicity(file, 1));
        OK(MPI_File_write_ordered(file, &rank, 1, MPI_INT, MPI_STATUS_IGNORE));
        barrier();
        expect_shared_at(file, (call == SEEK   ? 3
                                : call == VIEW ? 1
                                               : 2) *
                                   ranks * (int)sizeof rank);
        OK(MPI_File_close(&file));
    }
}

/* Reads that MPI makes and writes that the library takes move one and the same pointer. */
static void mixed(void)
{
    MPI_File file = open_world("mixed", CREATE);
    int count = (int)LENGTH_OF(read_forms), round = 0;
    put_all(file, 0, 2 * count * BLOCK, 1);
    interleave(file, 0, MPI_INT, BLOCK);
    for (int i = 0; i < count; i++) {
        unsigned char bytes[BLOCK] = {0};
        if (read_forms[i].pointer != INDIVIDUAL)
            continue;
        doing = read_forms[i].name;
        transfer(file, &read_forms[i], round, bytes);
        compare(bytes, offset_of(round++), BLOCK, 1);
        fill(bytes, offset_of(round), BLOCK, 2);
        transfer(file, &write_forms[i], round++, bytes);
    }
    OK(MPI_File_close(&file));
    barrier();
    while (round--)
        expect_stored("mixed", offset_of(round), BLOCK, 1 + round % 2);
}

/* Many requests at once, with a message among them, ended by the other completion calls. */
static void requests(void)
{
    enum { MANY = 64 };
    static unsigned char bytes[MANY][BLOCK];
    MPI_Request pending[MANY + 1];
    MPI_Status statuses[MANY + 1];
    MPI_File file = open_world("requests", CREATE);
    for (int i = 0; i < MANY; i++) {
        fill(bytes[i], offset_of(i), BLOCK, 1);
        OK(MPI_File_iwrite_at(file, offset_of(i), bytes[i], BLOCK, MPI_BYTE, &pending[i]));
    }
    OK(MPI_Ibarrier(MPI_COMM_WORLD, &pending[MANY]));
    int index, done = false, cancelled;
    while (!done)
        OK(MPI_Test(&pending[0], &done, &statuses[0]));
    OK(MPI_Test_cancelled(&statuses[0], &cancelled));
    EXPECT(!cancelled);
    EQUAL(count_of(&statuses[0], MPI_BYTE), BLOCK);
    OK(MPI_Waitany(2, pending, &index, MPI_STATUS_IGNORE));
    EQUAL(index, 1);
    OK(MPI_Waitall(MANY + 1, pending, statuses));
    for (int i = 2; i < MANY; i++)
        EQUAL(count_of(&statuses[i], MPI_BYTE), BLOCK);
    expect_pending("requests");
    OK(MPI_File_close(&file));
    expect_whole("requests", (int64_t)MANY * ranks * BLOCK, 1);
}

/* Rank 0 passes a message only after its nonblocking collective write has returned, and the others
 * start theirs only when they have it. */
static void staggered(void)
{
    unsigned char bytes[BLOCK];
    MPI_Request request;
    MPI_File file = open_world("staggered", CREATE);
    fill(bytes, offset_of(0), BLOCK, 1);
    if (rank > 0)
        OK(MPI_Recv(NULL, 0, MPI_BYTE, rank - 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE));
    OK(MPI_File_iwrite_at_all(file, offset_of(0), bytes, BLOCK, MPI_BYTE, &request));
    if (rank < ranks - 1)
        OK(MPI_Ssend(NULL, 0, MPI_BYTE, rank + 1, 0, MPI_COMM_WORLD));
    OK(MPI_Wait(&request, MPI_STATUS_IGNORE));
    OK(MPI_File_close(&file));
    expect_whole("staggered", (int64_t)ranks * BLOCK, 1);
}

int main(int argc, char **argv)
{
    static const struct scene scenes[] = {{"writes", writes},
                                          {"reads", reads},
                                          {"ordered", ordered},
                                          {"race_after_ordered", race_after_ordered},
                                          {"calls_after_ordered", calls_after_ordered},
                                          {"pointers_of_two_opens", pointers_of_two_opens},
                                          {"mixed", mixed},
                                          {"requests", requests},
                                          {"staggered", staggered}};
    (void)argc;
    return play_scenes(scenes, LENGTH_OF(scenes), argv);
}
