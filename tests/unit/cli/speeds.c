/* The sizes of the writes that `spillway check` times, and its advice. */
#include "daemon/cli/speeds.h"

#include "tests/unit/support.h"

struct timing {
    int64_t bytes, last_bytes;
    double seconds;
};

static struct timing simulate(double speed, int64_t bandwidth, int64_t room)
{
    struct timing all = {0};
    for (int64_t bytes = speeds_first_round(bandwidth); bytes;) {
        struct round round = {bytes, 0, (double)bytes / speed};
        all = (struct timing){all.bytes + bytes, bytes, all.seconds + round.drain_s};
        bytes = speeds_next_round(round, room - all.bytes);
    }
    return all;
}

static void a_timing_is_short_at_any_speed(void **state)
{
    (void)state;
    for (int64_t speed = MIB; speed < 64 * GIB; speed += speed / 10) {
        struct timing all = simulate((double)speed, 0, 1024 * GIB);
        assert_true(all.seconds <= 2 && all.bytes <= GIB / 2);
        assert_true(all.seconds >= 0.5 || all.last_bytes == 256 * MIB);
    }
    assert_true(simulate(8192, 8192, GIB).seconds <= 2);
}

static void a_timing_stays_within_its_room(void **state)
{
    (void)state;
    for (int64_t room = MIB; room < GIB; room += room / 3)
        assert_in_range(simulate(1e10, 0, room).bytes, MIB, room);
}

static void a_slow_spool_ends_the_rounds_too(void **state)
{
    (void)state;
    assert_int_equal(speeds_next_round((struct round){MIB, 0.6, 0.001}, GIB), 0);
    assert_int_equal(speeds_next_round((struct round){MIB, 0, 0}, GIB), 8 * MIB);
}

static struct speed_advice advise(int64_t spool, int64_t buffered, int64_t direct, int64_t sync,
                                  int64_t bandwidth)
{
    struct speeds speeds = {
        spool, {[DRAIN_BUFFERED] = buffered, [DRAIN_DIRECT] = direct, [DRAIN_SYNC] = sync}};
    return speeds_advise(&speeds, DRAIN_DIRECT, bandwidth);
}

static void another_way_is_advised_only_beyond_noise(void **state)
{
    (void)state;
    assert_int_equal(advise(1000, 120, 100, 50, 0).mode, DRAIN_DIRECT);
    assert_int_equal(advise(1000, 130, 100, 50, 0).mode, DRAIN_BUFFERED);
    assert_int_equal(advise(1000, 130, 100, 140, 0).mode, DRAIN_SYNC);
    assert_int_equal(advise(1000, 0, 0, 1, 0).mode, DRAIN_SYNC);
    assert_int_equal(advise(0, 0, 0, 0, 0).mode, DRAIN_DIRECT);
}

static void a_limit_that_binds_hides_the_differences(void **state)
{
    (void)state;
    assert_true(advise(1000, 150, 95, 90, 100).limited);
    assert_int_equal(advise(1000, 150, 95, 90, 100).mode, DRAIN_DIRECT);
    assert_false(advise(1000, 100, 50, 40, 100).limited);
    assert_int_equal(advise(1000, 100, 50, 40, 100).mode, DRAIN_BUFFERED);
}

static void the_spool_is_weighed_against_the_best_drain(void **state)
{
    (void)state;
    assert_true(advise(90, 100, 10, 10, 0).spool_is_slow);
    assert_true(advise(105, 100, 10, 10, 0).spool_is_slow);
    assert_false(advise(150, 100, 10, 10, 0).spool_is_slow);
    assert_false(advise(0, 0, 0, 0, 0).spool_is_slow);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_timing_is_short_at_any_speed),
        cmocka_unit_test(a_timing_stays_within_its_room),
        cmocka_unit_test(a_slow_spool_ends_the_rounds_too),
        cmocka_unit_test(another_way_is_advised_only_beyond_noise),
        cmocka_unit_test(a_limit_that_binds_hides_the_differences),
        cmocka_unit_test(the_spool_is_weighed_against_the_best_drain),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
