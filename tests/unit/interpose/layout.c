#include "interpose/types/layout_build.h"

#include <setjmp.h>
#include <stdarg.h>
#include <string.h>

#include <cmocka.h>

static struct layout *bytes(int64_t offset, int64_t length, int64_t extent)
{
    struct layout_builder builder = {0};
    layout_add_bytes(&builder, offset, length);
    return layout_finish(&builder, extent);
}

/* Takes over the element. */
static struct layout *vector(struct layout *element, int64_t count, int64_t stride, int64_t extent)
{
    struct layout_builder builder = {0};
    layout_add(&builder, 0, element, count, stride);
    layout_release(element);
    return layout_finish(&builder, extent);
}

static struct layout *list(const int64_t (*blocks)[2], size_t count, int64_t extent)
{
    struct layout_builder builder = {0};
    for (size_t i = 0; i < count; i++)
        layout_add_bytes(&builder, blocks[i][0], blocks[i][1]);
    return layout_finish(&builder, extent);
}

#define assert_next(cursor, limit, ...)                  \
    do {                                                 \
        struct run got = layout_next(cursor, limit);     \
        struct run wanted = {__VA_ARGS__};               \
        assert_memory_equal(&got, &wanted, sizeof(got)); \
    } while (0)

static void dense_copies_are_one_range(void **state)
{
    (void)state;
    struct layout *layout = vector(vector(bytes(-8, 4, 4), 10, 4, 40), 5, 40, 200);
    struct layout_cursor cursor;
    assert_true(layout_is_dense(layout) && layout_ascends(layout));
    assert_int_equal(layout_low(layout), -8);
    assert_int_equal(layout_high(layout), 192);
    layout_seek(&cursor, layout, 1000, 3);
    assert_next(&cursor, 8 * GIB, 995, 8 * GIB, 0, 1);
    assert_int_equal(layout_bytes_below(layout, 8 * GIB), 8 * GIB + 8);
    layout_release(layout);
}

static void a_cut_piece_is_a_run_of_its_own(void **state)
{
    (void)state;
    struct layout *layout = bytes(5, 10, 100);
    struct layout_cursor cursor;
    layout_seek(&cursor, layout, 0, 13);
    assert_next(&cursor, 1000, 108, 7, 0, 1);
    assert_next(&cursor, 35, 205, 10, 100, 3);
    assert_next(&cursor, 5, 505, 5, 0, 1);
    assert_next(&cursor, 19, 510, 5, 0, 1);
    assert_next(&cursor, 19, 605, 10, 0, 1);
    layout_release(layout);
}

static void a_stride_carries_on_across_levels_and_copies(void **state)
{
    (void)state;
    struct layout *layout = vector(vector(bytes(0, 1, 1), 10000, 2, 1), 10000, 20000, 200000000);
    struct layout_cursor cursor;
    layout_seek(&cursor, layout, 0, 0);
    assert_next(&cursor, 300000000, 0, 1, 2, 300000000);
    layout_release(layout);
}

static void lists_merge_and_fold(void **state)
{
    (void)state;
    static const int64_t blocks[][2] = {{0, 2},  {2, 2},  {9, 0},  {10, 4},
                                        {20, 1}, {21, 3}, {31, 4}, {50, 7}};
    struct layout *layout = list(blocks, COUNT_OF(blocks), 60);
    struct layout_cursor cursor;
    layout_seek(&cursor, layout, 0, 0);
    assert_next(&cursor, 99, 0, 4, 10, 3);
    assert_next(&cursor, 99, 31, 4, 0, 1);
    assert_next(&cursor, 99, 50, 7, 0, 1);
    assert_next(&cursor, 99, 60, 4, 10, 3);
    layout_release(layout);
}

static void a_regular_list_takes_constant_memory(void **state)
{
    (void)state;
    struct layout_builder builder = {0};
    for (int64_t i = 0; i < 1000000; i++)
        layout_add_bytes(&builder, i * 9, 3);
    assert_int_equal(builder.capacity, 1);
    layout_release(layout_finish(&builder, 0));
}

static void offsets_and_counts_agree_in_nested_lists(void **state)
{
    (void)state;
    static const int64_t blocks[][2] = {{3, 2}, {6, 1}, {9, 4}};
    struct layout *layout = vector(list(blocks, COUNT_OF(blocks), 0), 3, 20, 100);
    int64_t index = 0;
    for (int64_t offset = -5; offset < 500; offset++) {
        int64_t at = offset % 20;
        assert_int_equal(layout_bytes_below(layout, offset), index);
        if (offset % 100 < 60 && (at == 3 || at == 4 || at == 6 || (at >= 9 && at < 13)))
            assert_int_equal(layout_offset_of(layout, index++), offset);
    }
    assert_int_equal(index, 5 * layout_size(layout));
    assert_true(layout_bytes_below(layout, INT64_MAX) > INT64_MAX / 5);
    layout_release(layout);
}

static void overlap_and_falling_offsets_do_not_ascend(void **state)
{
    (void)state;
    struct layout *layouts[] = {
        vector(bytes(0, 4, 4), 2, -8, 100),
        vector(bytes(0, 4, 4), 2, 3, 100),
        vector(bytes(0, 4, 4), 2, 0, 100),
        vector(bytes(0, 4, 4), 2, 8, 11),
        bytes(0, 4, -4),
        list((const int64_t[][2]){{4, 4}, {0, 4}}, 2, 8),
    };
    for (size_t i = 0; i < COUNT_OF(layouts); i++) {
        assert_false(layout_ascends(layouts[i]) || layout_is_dense(layouts[i]));
        layout_release(layouts[i]);
    }
}

static void gather_copies_pieces_of_every_length(void **state)
{
    (void)state;
    unsigned char memory[1000], gathered[400];
    for (size_t i = 0; i < sizeof(memory); i++)
        memory[i] = (unsigned char)(i % 251);
    for (int64_t length = 1; length <= 40; length++) {
        for (int64_t stride = -50; stride <= 50; stride += 50) {
            struct layout *layout = bytes(0, length, stride);
            struct layout_cursor cursor;
            memset(gathered, 255, sizeof(gathered));
            layout_seek(&cursor, layout, (intptr_t)(memory + 500), 0);
            layout_gather(&cursor, gathered, 1);
            layout_gather(&cursor, gathered + 1, 9 * length - 2);
            for (int64_t i = 0; i < 9 * length - 1; i++)
                assert_int_equal(gathered[i], memory[500 + i / length * stride + i % length]);
            assert_int_equal(gathered[9 * length - 1], 255);
            layout_release(layout);
        }
    }
}

static void an_empty_layout_keeps_its_extent(void **state)
{
    (void)state;
    struct layout *layout = vector(bytes(7, 4, 4), 0, 8, 24);
    assert_int_equal(layout_size(layout), 0);
    assert_int_equal(layout_low(layout), 0);
    assert_int_equal(layout_high(layout), 0);
    assert_int_equal(layout_extent(layout), 24);
    assert_int_equal(layout_bytes_below(layout, 100), 0);
    layout_release(layout);
}

static void overflow_and_negative_counts_are_refused(void **state)
{
    (void)state;
    assert_null(bytes(INT64_MAX - 2, 4, 4));
    assert_null(bytes(0, -1, 4));
    assert_null(vector(bytes(0, 4, 4), -1, 8, 0));
    assert_null(vector(bytes(0, 4, 4), INT64_MAX / 2, 0, 0));
    assert_null(vector(bytes(0, 4, 4), 4, INT64_MAX / 2, 0));
    assert_null(vector(NULL, 1, 0, 0));
    assert_null(list((const int64_t[][2]){{INT64_MIN, 1}, {1, 1}}, 2, 0));
    assert_null(list((const int64_t[][2]){{0, INT64_MAX - 1}, {0, 2}}, 2, 0));
}

static void depth_is_limited(void **state)
{
    (void)state;
    struct layout *layout = bytes(0, 2, 2);
    for (int depth = 1; depth <= LAYOUT_MAX_DEPTH + 1; depth++) {
        struct layout_builder builder = {0};
        assert_non_null(layout);
        layout_add_bytes(&builder, 0, 1);
        layout_add(&builder, 2, layout, 1, 0);
        layout_release(layout);
        layout = layout_finish(&builder, 0);
    }
    assert_null(layout);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(dense_copies_are_one_range),
        cmocka_unit_test(a_cut_piece_is_a_run_of_its_own),
        cmocka_unit_test(a_stride_carries_on_across_levels_and_copies),
        cmocka_unit_test(lists_merge_and_fold),
        cmocka_unit_test(a_regular_list_takes_constant_memory),
        cmocka_unit_test(offsets_and_counts_agree_in_nested_lists),
        cmocka_unit_test(overlap_and_falling_offsets_do_not_ascend),
        cmocka_unit_test(gather_copies_pieces_of_every_length),
        cmocka_unit_test(an_empty_layout_keeps_its_extent),
        cmocka_unit_test(overflow_and_negative_counts_are_refused),
        cmocka_unit_test(depth_is_limited),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
