/* Whether an access must fence. Node 0 holds bytes 100-200 and 400-500, and node 1 has 600-700. */
#include "interpose/order/fence_rule.h"
#include "tests/unit/support.h"

static struct board board;
static struct pending_map map;

static int set_up(void **state)
{
    (void)state;
    board.slots = 1;
    board.unmapped = false;
    board.slot[0].tail = 1;
    board.slot[0].drained = 0;
    board.slot[0].low = 100;
    board.slot[0].high = 500;
    pending_init(&map, 0, 2, (struct domains){4096, 1});
    pending_add(&map, SIDE_OWN, (struct run){100, 100, 300, 2}, 1);
    pending_add(&map, SIDE_ABOVE, run_of_range(600, 700), 2);
    return 0;
}

static bool own_node(const struct pending_map *known, int64_t start, int64_t end)
{
    struct footprint footprint = footprint_of_range((struct range){start, end});
    return fence_rule_own_node(&board, known, &footprint);
}

static bool other_nodes(int64_t start, int64_t end, struct node_calls *calls)
{
    struct footprint footprint = footprint_of_range((struct range){start, end});
    return fence_rule_mapped(&map, &footprint, NOT_IN_OWN_PLACE, calls);
}

static void on_one_node_the_bounds_of_the_logs_decide(void **state)
{
    (void)state;
    assert_false(own_node(NULL, 0, 100));
    assert_true(own_node(NULL, 0, 101));
    assert_true(own_node(NULL, 200, 400));
    assert_false(own_node(NULL, 500, 900));
    board.slot[0].drained = 1;
    assert_false(own_node(NULL, 0, 900));
}

static void a_gap_in_the_map_spares_a_fence_unless_a_write_is_unmapped(void **state)
{
    (void)state;
    assert_false(own_node(&map, 200, 400));
    assert_true(own_node(&map, 200, 401));
    board.unmapped = true;
    assert_true(own_node(&map, 200, 400));
}

static void another_node_is_awaited_up_to_the_call_that_wrote_the_bytes(void **state)
{
    (void)state;
    struct node_calls calls[SIDES] = {0};
    assert_false(other_nodes(0, 600, calls));
    assert_true(other_nodes(0, 601, calls));
    assert_int_equal(calls[SIDE_OWN].call, 0);
    assert_int_equal(calls[SIDE_ABOVE].call, 2);
    pending_mark(&map, (struct node_calls){1, 2, 1});
    assert_true(other_nodes(0, 900, NULL));
    pending_mark(&map, (struct node_calls){1, 2, 2});
    assert_false(other_nodes(0, 900, NULL));
}

static void a_read_needs_the_size_only_below_pending_bytes(void **state)
{
    (void)state;
    assert_true(fence_rule_needs_size(&board, &map, (struct range){699, 800}));
    assert_false(fence_rule_needs_size(&board, &map, (struct range){700, 800}));
    assert_false(fence_rule_needs_size(&board, &map, (struct range){0, 0}));
    pending_mark_all(&map, 2);
    assert_true(fence_rule_needs_size(&board, &map, (struct range){0, 10}));
    assert_false(fence_rule_needs_size(&board, &map, (struct range){500, 800}));
}

static void staging_stops_when_enough_fences_took_most_of_the_time(void **state)
{
    (void)state;
    struct fence_cost cost = {0};
    assert_false(fence_cost_add(&cost, 2, 0, 10));
    assert_false(fence_cost_add(&cost, 2, 30, 40));
    assert_false(fence_cost_add(&cost, 2, 1000, 1010));
    assert_true(fence_cost_add(&cost, 2, 1029, 1039));
    for (int64_t now = 0; now < 100; now++)
        assert_false(fence_cost_add(&cost, 0, now, now + 1));
}

#define scene_test(name) cmocka_unit_test_setup(name, set_up)

int main(void)
{
    const struct CMUnitTest tests[] = {
        scene_test(on_one_node_the_bounds_of_the_logs_decide),
        scene_test(a_gap_in_the_map_spares_a_fence_unless_a_write_is_unmapped),
        scene_test(another_node_is_awaited_up_to_the_call_that_wrote_the_bytes),
        scene_test(a_read_needs_the_size_only_below_pending_bytes),
        cmocka_unit_test(staging_stops_when_enough_fences_took_most_of_the_time),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
