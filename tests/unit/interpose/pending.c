/* Spans and the pending map, against arrays that hold the call that last wrote each byte. */
#include "interpose/order/pending.h"
#include "tests/unit/support.h"

enum { SIZE = 400, MOST_NODES = 6 };

static struct run random_run(uint64_t *seed)
{
    /* Few strides and lengths, so that runs often continue each other. */
    static const int64_t strides[] = {4, 8, 8, 12, 16, 7};
    int64_t count = random_below(seed, 3) ? 1 + random_below(seed, 8) : 1;
    int64_t stride = strides[random_below(seed, COUNT_OF(strides))];
    struct run run = {0, 1 + random_below(seed, 4), count > 1 ? stride : 0, count};
    run.start = random_below(seed, random_below(seed, 2) ? 48 : SIZE - run_end(&run));
    return run;
}

static void paint(uint64_t *bytes, const struct run *run, uint64_t call)
{
    for (int64_t i = 0; i < run_bytes(run); i++) {
        int64_t at = run_offset_of(run, i);
        require(at >= 0 && at < SIZE);
        bytes[at] = MAX(bytes[at], call);
    }
}

static void paint_set(uint64_t *bytes, const struct span_set *set)
{
    for (int i = 0; i < set->count; i++) {
        assert_true(run_fits_file(&set->span[i].run));
        paint(bytes, &set->span[i].run, set->span[i].call);
    }
}

static void small_runs_overlap_exactly_when_they_share_a_byte(void **state)
{
    (void)state;
    uint64_t seed = 1;
    int overlaps = 0;
    for (int round = 0; round < 200000; round++) {
        struct run a = random_run(&seed), b = random_run(&seed);
        uint64_t bytes[SIZE] = {0};
        bool shared = false;
        paint(bytes, &a, 1);
        for (int64_t i = 0; i < run_bytes(&b); i++)
            shared |= bytes[run_offset_of(&b, i)] != 0;
        assert_int_equal(runs_overlap(&a, &b), shared);
        overlaps += shared;
    }
    assert_in_range(overlaps, 10000, 190000);
}

static void huge_runs_are_judged_quickly_and_safely(void **state)
{
    (void)state;
    struct run even = {0, 1, 2, GIB * GIB}, odd = {1, 1, 2, GIB * GIB};
    assert_false(runs_overlap(&even, &odd));
    /* Their first common byte is a million pieces in. */
    assert_true(runs_overlap(&(struct run){0, 1, 1000001, GIB}, &(struct run){1, 1, 1000002, GIB}));
    assert_true(runs_overlap(&odd, &(struct run){0, INT64_MAX, 0, 1}));
}

static void a_set_is_exact_until_it_is_full_and_then_claims_too_much(void **state)
{
    (void)state;
    for (uint64_t round = 0; round < 3000; round++) {
        uint64_t seed = round, model[SIZE] = {0};
        struct span_set set = {0};
        bool exact = true;
        for (uint64_t call = 1; call <= 25; call++) {
            struct run run = random_run(&seed);
            exact &= set.count < SPAN_SET_SIZE;
            span_set_add(&set, run, call);
            paint(model, &run, call);
            int limit = SPAN_SET_SIZE;
            if (random_below(&seed, 20) == 0) {
                limit = 1 + (int)random_below(&seed, SPAN_SET_SIZE);
                exact &= set.count <= limit;
                span_set_coarsen(&set, limit);
            }
            assert_in_range(set.count, 1, limit);
            uint64_t claimed[SIZE] = {0};
            paint_set(claimed, &set);
            for (int at = 0; at < SIZE; at++)
                if (claimed[at] < model[at] || (exact && claimed[at] && !model[at]))
                    fail_msg("seed %d, call %d, byte %d", (int)round, (int)call, at);
        }
    }
}

static void blocks_written_in_turn_stay_one_span_and_never_overlap(void **state)
{
    (void)state;
    struct pending_map map;
    pending_init(&map, 1, 2, (struct domains){MIB, 1});
    for (int64_t block = 0; block < 4000; block++) {
        bool own = block / 2 % 2; /* two ranks a node */
        struct run run = run_of_range(block * MIB, (block + 1) * MIB);
        assert_false(pending_overlaps(&map, &run, own ? NOT_IN_OWN_PLACE : IN_OWN_PLACE, NULL));
        pending_add(&map, own ? SIDE_OWN : SIDE_BELOW, run, 1 + (uint64_t)block / 4);
    }
    assert_true(map.sets[SIDE_BELOW].count == 1 && map.sets[SIDE_OWN].count == 1);
    assert_int_equal(pending_end(&map), 3998 * MIB);
}

struct model {
    struct pending_map map;
    uint64_t calls[MOST_NODES + 1][SIZE]; /* the row after the last node's is the domains' */
    uint64_t drained[MOST_NODES];
};

static enum side side_of(const struct pending_map *map, uint32_t node)
{
    return node < map->node ? SIDE_BELOW : node == map->node ? SIDE_OWN : SIDE_ABOVE;
}

static uint32_t holder(const struct model *model, uint32_t row, int64_t at)
{
    uint32_t nodes = model->map.nodes;
    require(nodes > 0);
    return row < nodes ? row
                       : domains_owner(model->map.domains, nodes, at / model->map.domains.size);
}

static void check_query(const struct model *model, const struct run *run, enum pending_where where)
{
    const struct pending_map *map = &model->map;
    struct node_calls needed[SIDES] = {0};
    uint64_t asked[SIZE] = {0};
    bool found = pending_overlaps(map, run, where, needed), any = false;
    int64_t end = pending_end(map);
    assert_int_equal(pending_overlaps(map, run, where, NULL), found);
    paint(asked, run, 1);
    for (uint32_t row = 0; row <= map->nodes; row++) {
        for (int64_t at = 0; at < SIZE; at++) {
            uint32_t node = holder(model, row, at);
            uint64_t call = model->calls[row][at];
            if (call <= model->drained[node])
                continue;
            bool own = node == map->node;
            enum pending_where place = row < map->nodes
                                           ? (own ? IN_OWN_PLACE : IN_OTHERS_PLACES)
                                           : (own ? IN_OWN_DOMAINS : IN_OTHERS_DOMAINS);
            struct node_calls need = needed[side_of(map, node)];
            require(at < end || place == IN_OWN_PLACE);
            if (asked[at] && (where & place))
                require(found && need.first <= node && node < need.end && need.call >= call);
        }
    }
    for (int side = 0; side < SIDES; side++) {
        assert_true(needed[side].call == 0 || !pending_is_drained(map, needed[side]));
        any |= needed[side].call != 0;
    }
    assert_int_equal(any, found);
}

static void mark(struct model *model, struct node_calls drained)
{
    pending_mark(&model->map, drained);
    for (uint32_t node = drained.first; node < drained.end; node++)
        model->drained[node] = MAX(model->drained[node], drained.call);
}

static void the_map_never_misses_a_pending_byte_however_coarse_it_is(void **state)
{
    (void)state;
    enum { CALLS = 60 };
    for (uint64_t round = 0; round < 1000; round++) {
        uint64_t seed = round;
        struct model model = {0};
        uint32_t nodes = 1 + round % MOST_NODES;
        struct domains domains = {1 + random_below(&seed, 90), 1 + (int64_t)round / MOST_NODES % 5};
        pending_init(&model.map, (uint32_t)random_below(&seed, nodes), nodes, domains);
        for (uint64_t call = 1; call <= CALLS; call++) {
            uint32_t row = (uint32_t)random_below(&seed, nodes + 1), first = row % nodes;
            int set = row < nodes ? (int)side_of(&model.map, row) : PENDING_DOMAINS;
            struct run run = random_run(&seed);
            pending_add(&model.map, set, run, call);
            paint(model.calls[row], &run, call);
            int64_t event = random_below(&seed, 8);
            uint32_t end = first + 1 + (uint32_t)random_below(&seed, nodes - first);
            if (event == 0)
                span_set_coarsen(&model.map.sets[set], 1 + (int)random_below(&seed, 3));
            else if (event == 1)
                pending_prune(&model.map);
            else if (event == 2)
                mark(&model, (struct node_calls){first, end,
                                                 (uint64_t)random_below(&seed, (int64_t)call + 1)});
            run = random_run(&seed);
            check_query(&model, &run, (enum pending_where)(1 + random_below(&seed, ANYWHERE)));
        }
        mark(&model, (struct node_calls){0, nodes, CALLS});
        pending_prune(&model.map);
        assert_true(model.map.empty);
        assert_int_equal(pending_end(&model.map), 0);
    }
}

static void a_read_of_one_domain_waits_for_its_owner_alone(void **state)
{
    (void)state;
    struct pending_map map;
    struct node_calls calls[SIDES] = {0};
    pending_init(&map, 0, 3, (struct domains){100, 1});
    pending_add(&map, PENDING_DOMAINS, run_of_range(0, 900), 5);
    struct run read = run_of_range(400, 500);
    assert_true(pending_overlaps(&map, &read, ANYWHERE, calls));
    assert_true(calls[SIDE_BELOW].call == 0 && calls[SIDE_OWN].call == 0);
    assert_memory_equal(&calls[SIDE_ABOVE], (&(struct node_calls){1, 2, 5}), sizeof *calls);
    pending_mark(&map, calls[SIDE_ABOVE]);
    assert_false(pending_overlaps(&map, &read, ANYWHERE, NULL));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(small_runs_overlap_exactly_when_they_share_a_byte),
        cmocka_unit_test(huge_runs_are_judged_quickly_and_safely),
        cmocka_unit_test(a_set_is_exact_until_it_is_full_and_then_claims_too_much),
        cmocka_unit_test(blocks_written_in_turn_stay_one_span_and_never_overlap),
        cmocka_unit_test(the_map_never_misses_a_pending_byte_however_coarse_it_is),
        cmocka_unit_test(a_read_of_one_domain_waits_for_its_owner_alone),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
