/* The route of a write, and the summaries from which several nodes agree on it. */
#include "interpose/order/route.h"
#include "tests/unit/support.h"

#define M (INT64_C(1) << 20)

static void independent_writes_are_logged_on_one_node_and_elsewhere_on_request(void **state)
{
    (void)state;
    static const struct {
        enum independent_mode mode;
        bool several_nodes;
        int64_t bytes;
        enum reason reason;
    } rows[] = {
        {INDEPENDENT_AUTO, false, 1, REASON_NONE},
        {INDEPENDENT_STAGE, false, 1, REASON_NONE},
        {INDEPENDENT_DIRECT, false, M, REASON_independent},
        {INDEPENDENT_AUTO, true, M, REASON_independent},
        {INDEPENDENT_STAGE, true, M, REASON_NONE},
        {INDEPENDENT_STAGE, true, M - 1, REASON_independent},
        {INDEPENDENT_DIRECT, true, M, REASON_independent},
    };
    for (size_t i = 0; i < COUNT_OF(rows); i++)
        assert_int_equal(
            route_independent(STOP_NONE, rows[i].mode, rows[i].several_nodes, rows[i].bytes, 1),
            rows[i].reason);
}

static void after_many_fences_only_large_or_scattered_writes_are_logged(void **state)
{
    (void)state;
    assert_int_equal(route_collective(STOP_NONE, 1, 1), REASON_NONE);
    assert_int_equal(route_collective(STOP_FENCES, 16 * M - 1, 16), REASON_fences);
    assert_int_equal(route_collective(STOP_FENCES, 16 * M, 1), REASON_NONE);
    assert_int_equal(route_collective(STOP_FENCES, 17, 17), REASON_NONE);
    assert_int_equal(route_collective(STOP_SHARED, 16 * M, 17), REASON_shared);
    assert_int_equal(route_independent(STOP_DISABLED, INDEPENDENT_STAGE, false, 16 * M, 1),
                     REASON_disabled);
}

static struct write_summary node_writing(const struct pending_map *map, struct range first,
                                         struct range second)
{
    struct footprint footprints[] = {footprint_of_range(first), footprint_of_range(second)};
    struct write_summary sum = {0}, ranks[] = {summary_of_rank(map, &footprints[0]),
                                               summary_of_rank(map, &footprints[1])};
    summary_add_ranks(&sum, ranks, 2);
    return sum;
}

/* Two nodes of two ranks write four adjacent blocks, node `first` the lower two. */
static struct route write_blocks(struct pending_map maps[2], uint32_t first, int64_t block,
                                 uint64_t call)
{
    struct write_summary rows[] = {SUMMARY_OF_NONE, {.bytes = 0}, {.bytes = 0}, SUMMARY_OF_NONE};
    for (uint32_t node = 0; node < 2; node++) {
        int64_t at = node == first ? 0 : 2 * block;
        rows[1 + node] = node_writing(&maps[node], (struct range){at, at + block},
                                      (struct range){at + block, at + 2 * block});
    }
    struct write_total total = summary_total(rows, COUNT_OF(rows), call - 1);
    struct route route = route_across_nodes(&total, 4);
    for (uint32_t node = 0; node < 2; node++) {
        if (route.fence_first)
            pending_mark_all(&maps[node], call - 1);
        summary_enter(&maps[node], &(struct peak){0}, &rows[node], &total, route.exchange, call);
    }
    return route;
}

static void assert_route(struct route route, bool exchange, bool fence_first)
{
    assert_int_equal(route.reason, REASON_NONE);
    assert_int_equal(route.exchange, exchange);
    assert_int_equal(route.fence_first, fence_first);
}

static void nodes_fence_only_when_pending_bytes_would_change_nodes(void **state)
{
    (void)state;
    struct pending_map maps[2];
    for (uint32_t node = 0; node < 2; node++)
        pending_init(&maps[node], node, 2, (struct domains){M, 1});
    /* A node's two blocks adjoin, and so make one large piece. */
    assert_route(write_blocks(maps, 0, M / 2, 1), false, false);
    assert_route(write_blocks(maps, 0, M / 2, 2), false, false);
    assert_route(write_blocks(maps, 1, M / 2, 3), false, true);
    assert_route(write_blocks(maps, 0, 4096, 4), true, true);
    assert_route(write_blocks(maps, 1, 4096, 5), true, false);
    assert_route(write_blocks(maps, 0, M / 2, 6), false, true);
}

static void unmapped_writes_fence_an_exchange_and_one_stopped_node_stops_all(void **state)
{
    (void)state;
    struct write_summary nodes[] = {{.bytes = 8, .pieces = 1, .conflicts = CONFLICT_UNMAPPED},
                                    {.bytes = 8, .pieces = 1}};
    struct write_total total = summary_total(nodes, 2, 0);
    assert_route(route_across_nodes(&total, 2), true, true);
    total.bytes = 2 * M;
    assert_route(route_across_nodes(&total, 2), false, false);

    nodes[1].stopped = STOP_SHARED;
    total = summary_total(nodes, 2, 0);
    assert_int_equal(route_across_nodes(&total, 2).reason, REASON_shared);
    assert_false(route_across_nodes(&total, 2).exchange);
}

static void a_conflict_needs_no_fence_once_all_nodes_have_drained(void **state)
{
    (void)state;
    struct write_summary nodes[] = {
        {.bytes = M, .pieces = 1, .drained_call = 3, .conflicts = CONFLICT_IN_PLACE},
        {.drained_call = 2}};
    struct write_total total = summary_total(nodes, 2, 3);
    assert_route(route_across_nodes(&total, 2), false, true);
    nodes[1].drained_call = 3;
    total = summary_total(nodes, 2, 3);
    assert_route(route_across_nodes(&total, 2), false, false);
}

static void a_call_lies_in_one_domain_up_to_its_last_byte(void **state)
{
    (void)state;
    struct write_summary nodes[] = {{.bytes = 8, .bounds = {M, M + 8}},
                                    {.bytes = 0},
                                    {.bytes = 8, .bounds = {2 * M - 8, 2 * M}}};
    struct write_total total = summary_total(nodes, 3, 0);
    assert_true(route_is_one_domain(&total, M));
    nodes[2].bounds.end++;
    total = summary_total(nodes, 3, 0);
    assert_false(route_is_one_domain(&total, M));
    total = summary_total(&nodes[1], 1, 0);
    assert_false(route_is_one_domain(&total, M));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(independent_writes_are_logged_on_one_node_and_elsewhere_on_request),
        cmocka_unit_test(after_many_fences_only_large_or_scattered_writes_are_logged),
        cmocka_unit_test(nodes_fence_only_when_pending_bytes_would_change_nodes),
        cmocka_unit_test(unmapped_writes_fence_an_exchange_and_one_stopped_node_stops_all),
        cmocka_unit_test(a_conflict_needs_no_fence_once_all_nodes_have_drained),
        cmocka_unit_test(a_call_lies_in_one_domain_up_to_its_last_byte),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
