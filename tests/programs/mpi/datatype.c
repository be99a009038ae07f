/* Checks the decoder and the walker, linked in, against MPI_Pack and against the standard.
 *
 *   datatype random FIRST-SEED COUNT
 *   datatype CASE */
#include "interpose/types/datatype.h"
#include "tests/programs/mpi/model/typemap.h"

#include <malloc.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static _Thread_local const char *subject = "";
static _Thread_local long seed;

static _Noreturn void fail(int line, const char *condition)
{
    fprintf(stderr, "line %d: %s is false; seed %ld: %s\n", line, condition, seed, subject);
    exit(1);
}

#define CHECK(condition) ((condition) ? (void)0 : fail(__LINE__, #condition))

/* The offset of each byte of `copies` copies. */
static int64_t *spell_out(const struct typemap *map, int copies)
{
    int64_t *offsets = must_allocate(NULL, copies * map->size * (int64_t)sizeof(int64_t)), at = 0;
    for (int copy = 0; copy < copies; copy++)
        for (int64_t i = 0; i < map->count; i++)
            for (int64_t byte = 0; byte < map->pieces[i].length; byte++)
                offsets[at++] = copy * map->extent + map->pieces[i].offset + byte;
    return offsets;
}

static void check_walk(struct dice *dice, const struct layout *layout, const int64_t *offsets,
                       int64_t bytes)
{
    struct layout_cursor cursor;
    int64_t at = one_in(dice, 2) ? 0 : roll(dice, 0, bytes - 1), origin = roll(dice, -99, 99);
    layout_seek(&cursor, layout, origin, at);
    while (at < bytes) {
        int64_t limit = one_in(dice, 2) ? bytes - at : roll(dice, 1, MIN(bytes - at, 40));
        struct run run = layout_next(&cursor, limit);
        CHECK(run.length > 0 && run.count > 0 && run_bytes(&run) <= limit);
        CHECK(run.count == 1 ? run.stride == 0 : run.stride != run.length);
        for (int64_t i = 0; i < run_bytes(&run); i++)
            CHECK(run_offset_of(&run, i) == origin + offsets[at++]);
        CHECK(cursor.index == at);
    }
    for (int i = 0; i < 30; i++) {
        at = roll(dice, 0, bytes - 1);
        CHECK(layout_offset_of(layout, at) == offsets[at]);
        if (layout_ascends(layout)) {
            int64_t after_previous = at ? offsets[at - 1] + 1 : offsets[0] - 9;
            CHECK(layout_bytes_below(layout, roll(dice, after_previous, offsets[at])) == at);
        }
    }
}

static void check_gather(struct dice *dice, const struct typemap *map, const struct layout *layout,
                         const int64_t *offsets, int copies)
{
    int64_t bytes = copies * map->size, last = (copies - 1) * map->extent;
    int64_t low = map->low + MIN(last, 0), high = map->high + MAX(last, 0);
    unsigned char *memory = must_allocate(NULL, high - low);
    unsigned char *packed = must_allocate(NULL, bytes), *gathered = must_allocate(NULL, bytes);
    const void *buffer = (const void *)((intptr_t)memory - low);
    roll_bytes(dice, memory, high - low);
    for (int64_t i = 0; i < bytes; i++)
        packed[i] = memory[offsets[i] - low];
    /* MPI_Pack gets these wrong: see docs/mpi-io.md. */
    if (!(map->traits & (HAS_EMPTY_FIELD | HAS_NEGATIVE_EXTENT))) {
        int position = 0;
        MPI_Pack(buffer, copies, map->type, gathered, (int)bytes, &position, MPI_COMM_SELF);
        CHECK(position == bytes && memcmp(packed, gathered, (size_t)bytes) == 0);
        memset(gathered, 0, (size_t)bytes);
    }

    struct layout_cursor cursor;
    layout_seek(&cursor, layout, (intptr_t)buffer, 0);
    for (int64_t at = 0, step; at < bytes; at += step) {
        step = roll(dice, 1, bytes - at);
        layout_gather(&cursor, gathered + at, step);
    }
    CHECK(memcmp(packed, gathered, (size_t)bytes) == 0);

    struct typemap absolute = typemap_at_address(map, buffer, copies);
    struct layout *from_bottom = datatype_layout(absolute.type);
    CHECK(from_bottom);
    memset(gathered, 0, (size_t)bytes);
    layout_seek(&cursor, from_bottom, (intptr_t)MPI_BOTTOM, 0);
    layout_gather(&cursor, gathered, bytes);
    CHECK(memcmp(packed, gathered, (size_t)bytes) == 0);
    layout_release(from_bottom);
    typemap_free(&absolute);
    free(memory);
    free(packed);
    free(gathered);
}

static void check_seed(void)
{
    struct dice dice = {(uint64_t)seed};
    struct type_rules rules = {MPI_DATATYPE_NULL, (int)roll(&dice, 0, 4), 0};
    if (one_in(&dice, 2))
        rules.without = HAS_BACKWARD;
    struct typemap map = typemap_random(&dice, rules);
    subject = map.text;
    struct layout *layout = datatype_layout(map.type);
    CHECK(layout);
    CHECK(layout_size(layout) == map.size && layout_extent(layout) == map.extent);
    CHECK(layout_low(layout) == map.low && layout_high(layout) == map.high);
    if (map.size) {
        int copies = (int)roll(&dice, 1, 3);
        int64_t *offsets = spell_out(&map, copies + 1);
        bool ascends = true, dense = true;
        for (int64_t i = 1; i <= map.size; i++) {
            ascends = ascends && offsets[i] > offsets[i - 1];
            dense = dense && offsets[i] == offsets[i - 1] + 1;
        }
        CHECK(layout_ascends(layout) == ascends && layout_is_dense(layout) == dense);
        check_walk(&dice, layout, offsets, copies * map.size);
        check_gather(&dice, &map, layout, offsets, copies);
        free(offsets);
    }
    layout_release(layout);
    typemap_free(&map);
}

/* Frees the type, and checks the first run of at most `limit` bytes. */
static void expect_run(MPI_Datatype type, int64_t limit, struct run expected)
{
    MPI_Type_commit(&type);
    struct layout *layout = datatype_layout(type);
    MPI_Type_free(&type);
    CHECK(layout);
    struct layout_cursor cursor;
    layout_seek(&cursor, layout, 0, 0);
    struct run run = layout_next(&cursor, limit);
    CHECK(memcmp(&run, &expected, sizeof(run)) == 0);
    layout_release(layout);
}

static void folding(void)
{
    MPI_Datatype type, inner;
    subject = "rows of a subarray";
    MPI_Type_create_subarray(3, (int[]){4, 10, 100}, (int[]){2, 10, 30}, (int[]){1, 0, 5},
                             MPI_ORDER_C, MPI_DOUBLE, &type);
    expect_run(type, 4800, (struct run){8040, 240, 800, 20});

    subject = "tiles of a resized block";
    MPI_Type_contiguous(1024, MPI_INT, &inner);
    MPI_Type_create_resized(inner, 0, 32768, &type);
    MPI_Type_free(&inner);
    expect_run(type, 4 * MIB, (struct run){0, 4096, 32768, 1024});

    subject = "a cyclic darray";
    MPI_Type_create_darray(4, 1, 1, (int[]){8000}, (int[]){MPI_DISTRIBUTE_CYCLIC}, (int[]){2},
                           (int[]){4}, MPI_ORDER_FORTRAN, MPI_INT, &type);
    expect_run(type, 16000, (struct run){8, 8, 32, 2000});

    subject = "a regular list of touching blocks";
    int places[3000];
    for (int i = 0; i < 3000; i++)
        places[i] = 7 + i / 3 * 10 + i % 3;
    MPI_Type_create_indexed_block(3000, 1, places, MPI_SHORT, &type);
    expect_run(type, 6000, (struct run){14, 6, 20, 1000});
}

static void huge(void)
{
    MPI_Datatype type, inner;
    MPI_Type_vector(100000000, 1, 3, MPI_BYTE, &type);
    MPI_Type_commit(&type);
    struct mallinfo2 before = mallinfo2();
    struct layout *layout = datatype_layout(type);
    struct mallinfo2 after = mallinfo2();
    CHECK(layout && after.uordblks + after.hblkhd < before.uordblks + before.hblkhd + 64 * KIB);
    CHECK(layout_offset_of(layout, 99999999) == 299999997);
    layout_release(layout);
    expect_run(type, 100000000, (struct run){0, 1, 3, 100000000});

    MPI_Type_contiguous(1 << 30, MPI_DOUBLE, &inner);
    MPI_Type_create_hvector(3, 1, 16 * GIB, inner, &type);
    MPI_Type_free(&inner);
    expect_run(type, 24 * GIB, (struct run){0, 8 * GIB, 16 * GIB, 3});
#if MPI_VERSION >= 4
    MPI_Type_vector_c(5 * GIB, 1, 2, MPI_INT, &type);
    expect_run(type, 20 * GIB, (struct run){0, 4, 8, 5 * GIB});
#endif
}

static void nesting(void)
{
    MPI_Datatype type, outer;
    subject = "levels that add nothing";
    MPI_Type_vector(2, 1, 2, MPI_INT, &type);
    for (int i = 0; i < 10 * LAYOUT_MAX_DEPTH; i++, type = outer) {
        MPI_Type_create_hindexed(1, (int[]){1}, (MPI_Aint[]){4}, type, &outer);
        MPI_Type_free(&type);
    }
    expect_run(type, 8, (struct run){40 * LAYOUT_MAX_DEPTH, 4, 8, 2});

    subject = "levels that each add a hole";
    MPI_Type_contiguous(2, MPI_BYTE, &type);
    for (int depth = 1; depth <= LAYOUT_MAX_DEPTH + 1; depth++, type = outer) {
        MPI_Type_create_struct(2, (int[]){1, 1}, (MPI_Aint[]){0, 2},
                               (MPI_Datatype[]){MPI_BYTE, type}, &outer);
        MPI_Type_free(&type);
        struct layout *layout = datatype_layout(outer);
        CHECK(!layout == (depth > LAYOUT_MAX_DEPTH));
        layout_release(layout);
    }
    MPI_Type_free(&type);
}

static void caching(void)
{
    CHECK(!datatype_cached(MPI_INT) && !datatype_layout(MPI_DATATYPE_NULL));
    struct layout *named = datatype_layout(MPI_INT);
    CHECK(named && datatype_cached(MPI_INT) == named);
    int reused = 0;
    MPI_Datatype type, copy, previous[2] = {MPI_DATATYPE_NULL, MPI_DATATYPE_NULL};
    for (int count = 1; count <= 200; count++) {
        MPI_Type_contiguous(count, MPI_INT, &type);
        MPI_Type_commit(&type);
        reused += type == previous[0] || type == previous[1];
        CHECK(!datatype_cached(type));
        struct layout *layout = datatype_layout(type);
        CHECK(layout && layout_size(layout) == 4 * count && datatype_cached(type) == layout);
        layout_release(layout);
        layout_release(layout);
        MPI_Type_dup(type, &copy);
        previous[0] = type;
        previous[1] = copy;
        MPI_Type_free(&type);
        layout = datatype_cached(copy);
        MPI_Type_free(&copy);
        CHECK(layout && layout_size(layout) == 4 * count);
        layout_release(layout);
    }
    CHECK(reused > 0 && !datatype_cached(MPI_DATATYPE_NULL));
}

static int64_t growth_over_many_types(bool decode)
{
    int64_t before = (int64_t)mallinfo2().uordblks;
    for (int i = 0; i < 20000; i++) {
        MPI_Datatype inner, type;
        MPI_Type_vector(3, 1, 2, MPI_SHORT_INT, &inner);
        MPI_Type_create_hvector(2, 1, 100, inner, &type);
        MPI_Type_free(&inner);
        MPI_Type_commit(&type);
        if (decode)
            expect_run(type, 2, (struct run){0, 2, 0, 1});
        else
            MPI_Type_free(&type);
    }
    return (int64_t)mallinfo2().uordblks - before;
}

/* Neither a layout nor a type that MPI_Type_get_contents handed out may outlive its type. MPICH
 * 4.0 leaks a little for each nested type by itself. */
static void leaks(void)
{
    int64_t native = growth_over_many_types(false);
    CHECK(growth_over_many_types(true) < native + 100 * KIB);
}

enum { THREADS = 4, SHARED_TYPES = 500 };
static MPI_Datatype shared_types[SHARED_TYPES];
static pthread_barrier_t together;

static void *decode_shared(void *unused)
{
    for (int i = 0; i < SHARED_TYPES; i++) {
        pthread_barrier_wait(&together);
        for (int again = 0; again < 20; again++) {
            struct layout *layout = datatype_layout(shared_types[i]);
            CHECK(layout && layout_size(layout) == 8 * (i + 1));
            layout_release(layout);
        }
    }
    return unused;
}

static void threads(void)
{
    pthread_t ids[THREADS];
    for (int i = 0; i < SHARED_TYPES; i++) {
        MPI_Type_vector(i + 1, 1, 2, MPI_DOUBLE, &shared_types[i]);
        MPI_Type_commit(&shared_types[i]);
    }
    CHECK(pthread_barrier_init(&together, NULL, THREADS) == 0);
    for (int i = 0; i < THREADS; i++)
        CHECK(pthread_create(&ids[i], NULL, decode_shared, NULL) == 0);
    for (int i = 0; i < THREADS; i++)
        CHECK(pthread_join(ids[i], NULL) == 0);
    for (int i = 0; i < SHARED_TYPES; i++)
        MPI_Type_free(&shared_types[i]);
}

static int sessions(void)
{
#if MPI_VERSION >= 4
    MPI_Session session;
    MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session);
    folding();
    MPI_Session_finalize(&session);
    return 0;
#else
    return 77;
#endif
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } cases[] = {{"folding", folding}, {"huge", huge},   {"nesting", nesting},
                 {"caching", caching}, {"leaks", leaks}, {"threads", threads}};
    CHECK(argc >= 2);
    if (strcmp(argv[1], "sessions") == 0)
        return sessions();
    int level;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &level);
    CHECK(level == MPI_THREAD_MULTIPLE);
    if (argc == 4 && strcmp(argv[1], "random") == 0) {
        long first = strtol(argv[2], NULL, 10), count = strtol(argv[3], NULL, 10);
        for (seed = first; seed < first + count; seed++)
            check_seed();
    } else {
        size_t i = 0;
        while (i < COUNT_OF(cases) && strcmp(argv[1], cases[i].name) != 0)
            i++;
        CHECK(i < COUNT_OF(cases));
        cases[i].run();
    }
    MPI_Finalize();
    return 0;
}
