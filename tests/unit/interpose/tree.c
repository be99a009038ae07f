/* Many nodes plan their writes along the tree, and find each other's ranks in the roster. */
#include "interpose/mpi/roster.h"
#include "tests/unit/interpose/cluster.h"
#include "tests/unit/support.h"

#include <string.h>

enum { CELLS = 96, MOST_NODES = 24, GAP = 2048 };

static const struct domains domains = {4 * MIB, 1};
static struct run runs[MOST_NODES];
static bool in_turn;

static struct run chosen_run(const struct cluster *cluster, uint32_t node, int rank)
{
    (void)cluster, (void)rank;
    return runs[node];
}

/* A file of cells, each of which nodes write whole or at its start. */
struct truth {
    uint64_t call[MOST_NODES][CELLS]; /* that last staged the cell's first byte there */
};

static void drain(struct cluster *cluster, struct truth *truth, uint32_t node, uint64_t call)
{
    cluster->node[node].drained_call = MAX(cluster->node[node].drained_call, call);
    for (int cell = 0; cell < CELLS; cell++)
        if (truth->call[node][cell] <= call)
            truth->call[node][cell] = 0;
}

static void stage(struct cluster *cluster, struct truth *truth, struct route route)
{
    for (uint32_t node = 0; route.fence_first && node < cluster->nodes; node++)
        drain(cluster, truth, node, cluster->calls - 1);
    for (uint32_t node = 0; node < cluster->nodes; node++) {
        for (int64_t i = 0; runs[node].length && i < runs[node].count; i++) {
            int64_t start = runs[node].start + i * runs[node].stride, cell = start / MIB;
            uint32_t holder =
                route.exchange ? pending_owner(&cluster->node[0].leader.map, start) : node;
            for (uint32_t other = 0; other < cluster->nodes; other++)
                require(other == holder || truth->call[other][cell] % cluster->calls == 0);
            truth->call[holder][cell] = cluster->calls;
        }
    }
}

static void check_maps(const struct cluster *cluster, const struct truth *truth)
{
    for (uint32_t node = 0; node < cluster->nodes; node++) {
        const struct leader *leader = &cluster->node[node].leader;
        assert_memory_equal(&leader->peak, &cluster->node[0].leader.peak, sizeof leader->peak);
        assert_int_equal(cluster->node[node].total.bytes, cluster->node[0].total.bytes);
        assert_int_equal(cluster->node[node].total.conflicts, cluster->node[0].total.conflicts);
        for (int cell = 0; cell < CELLS; cell++) {
            struct node_calls needed[SIDES] = {0};
            struct run byte = run_of_range(cell * MIB, cell * MIB + 1);
            pending_overlaps(&leader->map, &byte, ANYWHERE, needed);
            for (uint32_t other = 0; other < cluster->nodes; other++) {
                struct node_calls need = needed[1 + (other > node) - (other < node)];
                uint64_t call = truth->call[other][cell];
                require(!call || (need.first <= other && other < need.end && need.call >= call));
            }
        }
    }
}

static void no_pending_byte_changes_nodes_or_is_missing_from_a_map(void **state)
{
    (void)state;
    int fences = 0, unfenced = 0, exchanges = 0;
    for (uint64_t round = 0; round < 150; round++) {
        uint64_t seed = round;
        struct truth truth = {0};
        struct cluster cluster = {2 + round % (MOST_NODES - 1), 1, .layout = chosen_run};
        cluster_start(&cluster, domains);
        while (cluster.calls < 30) {
            int64_t length = random_below(&seed, 4) ? MIB : 100, writers = random_below(&seed, 9);
            for (uint32_t node = 0; node < cluster.nodes; node++) {
                int64_t count = 1 + random_below(&seed, 3), stride = 2 + random_below(&seed, 3);
                runs[node] = (struct run){random_below(&seed, CELLS - 8) * MIB,
                                          random_below(&seed, cluster.nodes) < writers ? length : 0,
                                          count > 1 ? stride * MIB : 0, count};
            }
            struct route route = cluster_write(&cluster);
            stage(&cluster, &truth, route);
            check_maps(&cluster, &truth);
            fences += route.fence_first;
            unfenced += !route.fence_first && writers > 1;
            exchanges += route.exchange;
            for (uint32_t node = 0; node < cluster.nodes; node++)
                drain(&cluster, &truth, node,
                      cluster.calls - (uint64_t)random_below(&seed, cluster.calls > 1 ? 3 : 2));
        }
        free(cluster.node);
    }
    assert_true(fences > 200 && unfenced > 200 && exchanges > 200);
}

static void the_peak_follows_the_highest_write_until_its_node_has_drained(void **state)
{
    (void)state;
    struct cluster cluster = {7, 1, .layout = chosen_run};
    cluster_start(&cluster, domains);
    static const struct {
        uint32_t node;
        struct range written;
        uint64_t drained_on_5;
        struct peak peak;
    } calls[] = {{5, {50 * MIB, 60 * MIB}, 0, {60 * MIB, {5, 6, 1}}},
                 {2, {10 * MIB, 20 * MIB}, 0, {60 * MIB, {5, 6, 1}}},
                 {1, {0, MIB}, 1, {MIB, {1, 2, 3}}},
                 {0, {40 * MIB, 40 * MIB + 1}, 1, {40 * MIB + 1, {3, 4, 4}}}};
    for (size_t i = 0; i < COUNT_OF(calls); i++) {
        memset(runs, 0, sizeof runs);
        runs[calls[i].node] = run_of_range(calls[i].written.start, calls[i].written.end);
        cluster.node[5].drained_call = calls[i].drained_on_5;
        cluster_write(&cluster);
        assert_memory_equal(&cluster.node[6].leader.peak, &calls[i].peak, sizeof calls[i].peak);
    }
    free(cluster.node);
}

static int64_t rank_of(const struct cluster *cluster, uint32_t node, int rank)
{
    return in_turn ? (int64_t)rank * cluster->nodes + node : (int64_t)node * cluster->ranks + rank;
}

static int64_t all_ranks(const struct cluster *cluster)
{
    return (int64_t)cluster->nodes * cluster->ranks;
}

/* As IOR does: each rank fills a block of a segment in four calls. */
static struct run segments(const struct cluster *cluster, uint32_t node, int rank)
{
    int64_t call = (int64_t)cluster->calls;
    int64_t start = ((call / 4 * all_ranks(cluster) + rank_of(cluster, node, rank)) * 4 + call % 4);
    return run_of_range(start * MIB, (start + 1) * MIB);
}

/* As HDF5 does: each call writes a matrix in columns, and leaves a gap after it. */
static struct run datasets(const struct cluster *cluster, uint32_t node, int rank)
{
    int64_t row = all_ranks(cluster) * MIB, start = (int64_t)cluster->calls * (3 * row + GAP);
    return (struct run){start + rank_of(cluster, node, rank) * MIB, MIB, row, 3};
}

/* Each rank appends amounts of its own to its own part of the file. */
static struct run appends(const struct cluster *cluster, uint32_t node, int rank)
{
    int64_t index = rank_of(cluster, node, rank), length = MIB + index * 7919 % 1000;
    int64_t start = index * GIB + (int64_t)cluster->calls * length;
    return run_of_range(start, start + length);
}

static void usual_layouts_never_fence_however_many_nodes_write_them(void **state)
{
    (void)state;
    struct cluster clusters[] = {{.layout = segments}, {.layout = datasets}, {.layout = appends}};
    for (int i = 0; i < 5 * 3; i++) {
        struct cluster cluster = clusters[i / 3 % 3];
        in_turn = i / 3 >= 3;
        cluster.nodes = (uint32_t[]){2, 13, 500}[i % 3];
        cluster.ranks = 6;
        cluster_start(&cluster, domains);
        while (cluster.calls < 24) {
            struct route route = cluster_write(&cluster);
            if (route.fence_first || route.exchange)
                fail_msg("case %d, call %d", i, (int)cluster.calls);
        }
        free(cluster.node);
    }
}

static void the_gaps_between_datasets_stay_out_of_every_map(void **state)
{
    (void)state;
    struct cluster cluster = {500, 6, .layout = datasets};
    in_turn = false;
    cluster_start(&cluster, domains);
    while (cluster.calls < SPAN_SET_SIZE) {
        cluster_write(&cluster);
        for (uint64_t call = 1; call <= cluster.calls; call++) {
            int64_t end = (int64_t)call * (3 * all_ranks(&cluster) * MIB + GAP);
            struct run gap = run_of_range(end - GAP, end);
            for (uint32_t node = 0; node < cluster.nodes; node++)
                require(!pending_overlaps(&cluster.node[node].leader.map, &gap, ANYWHERE, NULL));
        }
    }
    free(cluster.node);
}

/* Returns the number of rows. Each node's picks must be `spread` or more of its own ranks. */
static int check_roster(const int *node_of, int ranks, int nodes, int spread)
{
    struct roster_row rows[MOST_NODES];
    for (int node = 0; node < nodes; node++) {
        int own[CELLS] = {0}, count = 0;
        for (int rank = 0; rank < ranks; rank++)
            if (node_of[rank] == node)
                own[count++] = rank;
        rows[node] = roster_of_node(node, own, count);
    }
    int count = roster_merge(rows, nodes);
    for (int node = 0; node < nodes; node++) {
        for (int choice = 0, last = -1; choice < ranks; choice++) {
            int rank = roster_pick(rows, count, node, choice);
            require(rank >= 0 && rank < ranks && node_of[rank] == node);
            require(choice >= spread || rank > last);
            last = rank;
        }
    }
    return count;
}

static void a_roster_is_short_for_a_regular_placement_and_right_for_any(void **state)
{
    (void)state;
    int node_of[CELLS];
    for (int rank = 0; rank < CELLS; rank++)
        node_of[rank] = rank / 4;
    assert_int_equal(check_roster(node_of, CELLS, MOST_NODES, 4), 1);
    assert_int_equal(check_roster(node_of, CELLS - 1, MOST_NODES, 3), 2);
    for (int rank = 0; rank < CELLS; rank++)
        node_of[rank] = rank % MOST_NODES;
    assert_int_equal(check_roster(node_of, CELLS, MOST_NODES, 4), 1);
    assert_int_equal(check_roster(node_of, CELLS - 5, MOST_NODES, 3), 2);
    for (uint64_t round = 0; round < 1000; round++) {
        uint64_t seed = round;
        int nodes = 1 + (int)round % MOST_NODES, ranks = nodes + (int)random_below(&seed, 40);
        for (int rank = 0; rank < ranks; rank++)
            node_of[rank] = rank < nodes ? rank : (int)random_below(&seed, nodes);
        check_roster(node_of, ranks, nodes, 1);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(no_pending_byte_changes_nodes_or_is_missing_from_a_map),
        cmocka_unit_test(the_peak_follows_the_highest_write_until_its_node_has_drained),
        cmocka_unit_test(usual_layouts_never_fence_however_many_nodes_write_them),
        cmocka_unit_test(the_gaps_between_datasets_stay_out_of_every_map),
        cmocka_unit_test(a_roster_is_short_for_a_regular_placement_and_right_for_any),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
