#include "common/base/run.h"
#include "tests/unit/support.h"

/* Compares with the list of the run's offsets. */
static void check(const struct run *run)
{
    int64_t offsets[64] = {0}, bytes = 0;
    for (int64_t piece = 0; piece < run->count; piece++)
        for (int64_t i = 0; i < run->length; i++)
            offsets[bytes++] = run->start + piece * run->stride + i;
    require(bytes > 0 && run_fits_file(run));
    assert_int_equal(run_bytes(run), bytes);
    assert_int_equal(run_end(run), offsets[bytes - 1] + 1);
    for (int64_t offset = 0, below = 0; offset < run_end(run) + 9; offset++) {
        assert_int_equal(run_bytes_below(run, offset), below);
        below += below < bytes && offsets[below] == offset;
    }
    for (int64_t from = 0; from < bytes; from++) {
        for (int64_t to = from + 1; to <= bytes; to++) {
            int64_t at = from, slices = 0;
            for (; at < to; slices++) {
                struct run slice = run_slice(run, at, to);
                require(run_fits_file(&slice) && at + run_bytes(&slice) <= to);
                for (int64_t i = 0; i < run_bytes(&slice); i++)
                    assert_int_equal(run_offset_of(&slice, i), offsets[at++]);
            }
            assert_in_range(slices, 1, 3); /* a head, whole pieces and a tail */
        }
    }
}

static void every_small_run_agrees_with_its_list_of_offsets(void **state)
{
    (void)state;
    for (int64_t length = 1; length <= 5; length++)
        for (int64_t count = 1; count <= 5; count++)
            for (int64_t gap = 0; gap <= 3; gap++)
                check(&(struct run){7, length, count > 1 ? length + gap : 0, count});
}

static void runs_that_overlap_or_overflow_fit_no_file(void **state)
{
    (void)state;
    const struct run bad[] = {{-1, 1, 0, 1},        {0, 0, 0, 1},         {0, 1, 1, 0},
                              {0, 4, 3, 2},         {9, 1, -2, 2},        {INT64_MAX, 1, 0, 1},
                              {0, 1, INT64_MAX, 2}, {0, 1, GIB * GIB, 17}};
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        assert_false(run_fits_file(&bad[i]));
    assert_true(run_fits_file(&(struct run){INT64_MAX - 1, 1, 0, 1}));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_small_run_agrees_with_its_list_of_offsets),
        cmocka_unit_test(runs_that_overlap_or_overflow_fit_no_file),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
