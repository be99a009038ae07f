/* Which independent writes are leased, and how far ahead. */
#include "interpose/order/lease_rule.h"
#include "tests/unit/support.h"

enum { LEAST = 64 * 1024 };

static struct lease_plan put(struct write_run *run, int64_t start, int64_t length)
{
    struct footprint footprint = footprint_of_range((struct range){start, start + length});
    return lease_rule(run, &footprint, LEAST, false);
}

/* Returns where the last lease ends. */
static int64_t put_run(struct write_run *run, int64_t start, int64_t length, int64_t piece)
{
    int64_t end = 0;
    for (int64_t at = start; at < start + length; at += piece) {
        struct lease_plan plan = put(run, at, piece);
        assert_int_equal(plan.pays, at + piece - start >= LEAST);
        if (plan.pays && at + piece > end)
            end = at + piece + plan.ahead;
    }
    return end;
}

static void a_lone_piece_pays_from_the_lease_size_and_leases_only_itself(void **state)
{
    (void)state;
    struct write_run run = {0};
    assert_false(put(&run, MIB, LEAST - 1).pays);
    struct lease_plan plan = put(&run, 4 * MIB, LEAST);
    assert_true(plan.pays);
    assert_int_equal(plan.ahead, 0);
    assert_false(put(&run, 0, 0).pays);
}

static void many_short_pieces_do_not_pay(void **state)
{
    (void)state;
    struct write_run run = {0};
    struct footprint footprint = {.bounds = {0, 2 * MIB}, .bytes = MIB, .pieces = 17};
    assert_false(lease_rule(&run, &footprint, LEAST, false).pays);
    footprint.pieces = 16;
    assert_true(lease_rule(&run, &footprint, LEAST, false).pays);
}

static void a_run_whose_length_is_a_power_of_two_leases_no_byte_past_its_end(void **state)
{
    (void)state;
    for (int64_t length = LEAST; length <= 64 * MIB; length *= 4)
        assert_int_equal(put_run(&(struct write_run){0}, 1000, length, 4096), 1000 + length);
}

/* Returns how many writes of 8 bytes went directly. */
static int calls_before_lease(struct write_run *run, int64_t start, int64_t lease_size, bool tests)
{
    for (int64_t at = start;; at += 8) {
        struct footprint footprint = footprint_of_range((struct range){at, at + 8});
        if (lease_rule(run, &footprint, lease_size, tests).pays)
            return (int)((at - start) / 8);
    }
}

static void a_run_of_tiny_writes_pays_by_their_number_and_sooner_if_each_needs_a_test(void **state)
{
    (void)state;
    struct write_run run = {0};
    assert_int_equal(calls_before_lease(&run, 0, LEAST, false), 511);
    assert_int_equal(calls_before_lease(&run, MIB, LEAST, true), 63);
    assert_int_equal(run.last_length, 512 * 8);
    assert_int_equal(calls_before_lease(&run, 2 * MIB, 4 * MIB, false), 4095);
}

static void a_second_run_is_expected_to_be_as_long_as_the_first(void **state)
{
    (void)state;
    struct write_run run = {0};
    assert_int_equal(put_run(&run, 0, 300000, 1000), 512 * 1024);
    assert_int_equal(put_run(&run, 600000, 300000, 1000), 900000);
}

static void large_writes_never_lease_ahead(void **state)
{
    (void)state;
    assert_int_equal(put_run(&(struct write_run){0}, 0, 3 * MIB, MIB), 3 * MIB);
}

static void the_nodes_share_the_locks_but_each_may_have_some(void **state)
{
    (void)state;
    assert_int_equal(lease_rule_most(2), 4096);
    assert_int_equal(lease_rule_most(10000), 128);
}

static void a_few_bytes_after_a_large_write_are_no_run(void **state)
{
    (void)state;
    struct write_run run = {0};
    assert_true(put(&run, 0, 32 * MIB).pays);
    assert_false(put(&run, 32 * MIB, 328).pays);
}

static void only_a_large_write_in_one_piece_bids_and_not_for_long(void **state)
{
    (void)state;
    struct footprint write = footprint_of_range((struct range){5, 5 + MIB});
    assert_in_range(lease_rule_bid_ms(&write, LEAST, 60000), 60, 100);
    assert_int_equal(lease_rule_bid_ms(&write, LEAST + 1, 60000), 0);
    write = footprint_of_range((struct range){0, 100 * GIB});
    assert_in_range(lease_rule_bid_ms(&write, LEAST, 60000), 1000, 1100);
    write.bytes--;
    assert_int_equal(lease_rule_bid_ms(&write, LEAST, 60000), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_lone_piece_pays_from_the_lease_size_and_leases_only_itself),
        cmocka_unit_test(many_short_pieces_do_not_pay),
        cmocka_unit_test(a_run_whose_length_is_a_power_of_two_leases_no_byte_past_its_end),
        cmocka_unit_test(a_run_of_tiny_writes_pays_by_their_number_and_sooner_if_each_needs_a_test),
        cmocka_unit_test(a_second_run_is_expected_to_be_as_long_as_the_first),
        cmocka_unit_test(large_writes_never_lease_ahead),
        cmocka_unit_test(a_few_bytes_after_a_large_write_are_no_run),
        cmocka_unit_test(only_a_large_write_in_one_piece_bids_and_not_for_long),
        cmocka_unit_test(the_nodes_share_the_locks_but_each_may_have_some),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
