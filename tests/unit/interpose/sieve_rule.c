/* When a write sieves, and when the ranks' views interleave. */
#include "interpose/order/sieve_rule.h"
#include "interpose/types/layout_build.h"
#include "tests/unit/support.h"

static struct footprint strided(int64_t piece, int64_t stride, int64_t pieces)
{
    return (struct footprint){
        .bounds = {0, (pieces - 1) * stride + piece}, .bytes = piece * pieces, .pieces = pieces};
}

static void only_many_pieces_that_lie_close_are_sieved(void **state)
{
    (void)state;
    static const struct {
        int64_t piece, stride, pieces;
        enum sieve_way way;
    } rows[] = {
        {16, 32, 100000, WAY_SIEVE},     {256, 512, 100, WAY_SIEVE},
        {KIB, 4 * KIB, 4096, WAY_SIEVE}, {256, 512, 2, WAY_LOCKED},
        {256, MIB, 4096, WAY_LOCKED},    {32 * KIB, 64 * KIB, 4096, WAY_LOCKED},
        {GIB, GIB, 1, WAY_LOCKED},       {1, INT64_MAX / 1000, 1000, WAY_LOCKED},
    };
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        struct footprint write = strided(rows[i].piece, rows[i].stride, rows[i].pieces);
        assert_int_equal(sieve_rule_way(&write, true, &(int){0}), rows[i].way);
        assert_int_equal(sieve_rule_way(&write, false, &(int){0}), WAY_LOCKED);
    }
}

static void brief_writes_in_a_row_give_up_their_locks(void **state)
{
    (void)state;
    struct footprint brief = strided(256, 512, 1), longer = strided(256, 512, 1000);
    int count = 0;
    for (int round = 0; round < 2; round++) {
        for (int i = 0; i < SIEVE_MOST_BRIEF_WRITES + 3; i++)
            assert_int_equal(sieve_rule_way(&brief, true, &count),
                             i < SIEVE_MOST_BRIEF_WRITES ? WAY_LOCKED : WAY_BANNED);
        assert_int_equal(sieve_rule_way(&longer, true, &count), WAY_SIEVE);
    }
}

/* Four ranks, `apart` bytes from one to the next, have `count` pieces of 256 bytes in a tile. */
static bool interleaved(int64_t apart, int64_t count, int64_t stride, int64_t extent)
{
    struct layout_builder builder = {0};
    for (int64_t i = 0; i < count; i++)
        layout_add_bytes(&builder, i * stride, 256);
    struct layout *view = layout_finish(&builder, extent);
    struct stretches all = {.first_start = INT64_MAX};
    for (int rank = 0; rank < 4; rank++) {
        struct range own = sieve_rule_stretch(view, 1000 + rank * apart);
        all = (struct stretches){MIN(all.first_start, own.start), MAX(all.last_start, own.start),
                                 MAX(all.end, own.end), all.sum_of_lengths + own.end - own.start};
    }
    assert_int_equal(sieve_rule_stretch(view, INT64_MAX - 1).end, 0);
    layout_release(view);
    return sieve_rule_interleaved(&all);
}

static void columns_interleave_but_rows_and_equal_views_do_not(void **state)
{
    (void)state;
    assert_true(interleaved(256, 1, 0, KIB));
    assert_true(interleaved(256, 4096, KIB, 4 * MIB));
    assert_false(interleaved(4 * MIB, 4096, KIB, 16 * MIB));
    assert_false(interleaved(0, 1, 0, KIB));
    assert_int_equal(sieve_rule_stretch(NULL, 5).end, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_many_pieces_that_lie_close_are_sieved),
        cmocka_unit_test(brief_writes_in_a_row_give_up_their_locks),
        cmocka_unit_test(columns_interleave_but_rows_and_equal_views_do_not),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
