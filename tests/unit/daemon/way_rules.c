#include "daemon/file/way_rules.h"
#include "tests/unit/support.h"

enum { START = 100000 };

/* For how much of `span_ms` drains wait, while ranks log so much in each millisecond. */
static int64_t waited_ms(int64_t span_ms, int64_t bytes, double calls)
{
    struct burst_watch watch = {0};
    struct way way = {0};
    int64_t waited = 0;
    for (int64_t ms = 0; ms < span_ms; ms++) {
        if (burst_look(&watch, ms * bytes, (uint64_t)((double)ms * calls), START + ms))
            way_give(&way, START + ms);
        waited += START + ms < way.until_ms;
    }
    return waited;
}

static void a_burst_of_bytes_or_of_calls_has_the_way_almost_at_once(void **state)
{
    (void)state;
    assert_int_equal(waited_ms(400, MIB, 0), 398);
    assert_int_equal(waited_ms(400, 80, 10), 398);
}

static void a_trickle_has_none(void **state)
{
    (void)state;
    assert_int_equal(waited_ms(10000, 4096, 0.1), 0);
}

static void a_burst_without_end_leaves_drains_three_quarters_of_the_time(void **state)
{
    (void)state;
    assert_in_range(waited_ms(100000, MIB, 10), 25000, 25500);
}

static void looks_at_a_quiet_file_thin_out(void **state)
{
    (void)state;
    struct burst_watch watch = {0};
    int looks = 0;
    for (int64_t now = START; now < START + 10000; now = watch.look_ms, looks++)
        assert_false(burst_look(&watch, MIB, 1, now));
    assert_in_range(looks, 20, 35);
}

static void calls_go_on_until_a_look_finds_no_new_one(void **state)
{
    (void)state;
    struct call_watch watch = {0};
    assert_true(calls_look(&watch, 0, 1000) == INT64_MAX && !watch.calling);
    int64_t due = calls_look(&watch, 1, 1000);
    assert_true(due > 1000 && watch.calling);
    assert_true(calls_look(&watch, 1, due - 1) == due && watch.calling);
    due = calls_look(&watch, 9, due);
    assert_true(watch.calling);
    assert_true(calls_look(&watch, 9, due) == INT64_MAX && !watch.calling);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_burst_of_bytes_or_of_calls_has_the_way_almost_at_once),
        cmocka_unit_test(a_trickle_has_none),
        cmocka_unit_test(a_burst_without_end_leaves_drains_three_quarters_of_the_time),
        cmocka_unit_test(looks_at_a_quiet_file_thin_out),
        cmocka_unit_test(calls_go_on_until_a_look_finds_no_new_one),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
