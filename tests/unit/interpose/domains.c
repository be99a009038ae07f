/* The size and the owners of file domains. */
#include "interpose/order/domains.h"
#include "tests/unit/support.h"

#define M (INT64_C(1) << 20)

enum { MOST = 24 };

static void a_domain_is_whole_stripes_and_one_where_targets_are_locked(void **state)
{
    (void)state;
    static const struct {
        struct striping striping;
        struct domains domains;
    } rows[] = {
        {{4096, 1, 4 * M, false}, {4 * M, 1}},
        {{M, 3, 4 * M, false}, {3 * M, 1}},
        {{M, 8, 4 * M, false}, {4 * M, 1}},
        {{16 * M, 8, 4 * M, false}, {16 * M, 1}},
        {{DOMAIN_LARGEST, DOMAIN_LARGEST, 1, false}, {DOMAIN_LARGEST, 1}},
        {{M, 1, 4 * M, true}, {4 * M, 1}},
        {{M, 8, 4 * M, true}, {M, 8}},
    };
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        struct domains domains = domains_choose(rows[i].striping);
        assert_int_equal(domains.size, rows[i].domains.size);
        assert_int_equal(domains.stripes, rows[i].domains.stripes);
    }
}

static void without_stripes_the_nodes_take_turns(void **state)
{
    (void)state;
    for (uint32_t nodes = 1; nodes <= MOST; nodes++)
        for (int64_t index = 0; index < 100; index++)
            assert_int_equal(domains_owner((struct domains){M, 1}, nodes, index), index % nodes);
}

static void check_striped(uint32_t nodes, uint32_t stripes)
{
    struct domains domains = {M, stripes};
    uint32_t targets_of[MOST] = {0}, writers_of[MOST] = {0}, idle = 0;
    for (int64_t index = 0; index < (int64_t)MOST * MOST; index++) {
        uint32_t node = domains_owner(domains, nodes, index);
        require(node < nodes);
        assert_int_equal(domains_owner(domains, nodes, index + domains_cycle(domains, nodes)),
                         node);
        targets_of[node] |= 1U << index % stripes;
        writers_of[index % stripes] |= 1U << node;
    }
    for (uint32_t node = 0; node < nodes; node++) {
        assert_in_range(__builtin_popcount(targets_of[node]), 0, (stripes + nodes - 1) / nodes);
        idle += !targets_of[node];
    }
    for (uint32_t target = 0; target < stripes; target++)
        assert_int_equal(__builtin_popcount(writers_of[target]), MAX(nodes / stripes, 1));
    assert_int_equal(idle, nodes > stripes ? nodes % stripes : 0);
}

static void a_node_has_the_fewest_targets_and_a_target_the_fewest_nodes(void **state)
{
    (void)state;
    for (uint32_t nodes = 1; nodes <= MOST; nodes++)
        for (uint32_t stripes = 1; stripes <= MOST; stripes++)
            check_striped(nodes, stripes);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_domain_is_whole_stripes_and_one_where_targets_are_locked),
        cmocka_unit_test(without_stripes_the_nodes_take_turns),
        cmocka_unit_test(a_node_has_the_fewest_targets_and_a_target_the_fewest_nodes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
