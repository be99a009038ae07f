/* planning NODES contiguous|strided|subarray
 *
 * Drives the planning of collective writes with the values of so many nodes of 64 ranks, while
 * nothing drains. Prints, as JSON, the CPU time along the longest chain of a call once the maps are
 * full, and the memory of a node's leader.
 *
 * The longest chain would find every interrupt of this machine. So each step counts with its least
 * time in several calls, which all take the same steps. */
#include "interpose/mpi/roster.h"
#include "tests/unit/interpose/cluster.h"

#include <stdio.h>
#include <string.h>

enum { TIMED_CALLS = 5, GAP = 4096, MOST_STEPS_A_NODE = 10 };
#define BLOCK (INT64_C(1) << 20)

/* Each call's array lies after the last one's, beyond a gap. */
static int64_t origin(const struct cluster *cluster, int64_t bytes_a_rank)
{
    return (int64_t)cluster->calls * (bytes_a_rank * cluster->nodes * cluster->ranks + GAP);
}

static struct run contiguous(const struct cluster *cluster, uint32_t node, int rank)
{
    int64_t start = origin(cluster, BLOCK) + ((int64_t)node * cluster->ranks + rank) * BLOCK;
    return run_of_range(start, start + BLOCK);
}

/* With the ranks dealt to the nodes in turn, so that no two of a node's runs adjoin. */
static struct run strided(const struct cluster *cluster, uint32_t node, int rank)
{
    int64_t column = (int64_t)rank * cluster->nodes + node;
    return (struct run){origin(cluster, 16 * BLOCK) + column * BLOCK, BLOCK,
                        BLOCK * cluster->nodes * cluster->ranks, 16};
}

/* Tiles of 1,024 rows of 8 KiB, 800 of them side by side. */
static struct run subarray(const struct cluster *cluster, uint32_t node, int rank)
{
    const int64_t across = 800, rows = 1024, length = 8192, stride = across * length;
    int64_t tile = (int64_t)node * cluster->ranks + rank;
    return (struct run){origin(cluster, rows * length) + tile / across * rows * stride +
                            tile % across * length,
                        length, stride, rows};
}

static int64_t *least_ns, steps;

static int64_t steady_ns(void)
{
    static int64_t last_ns, sum_ns;
    int64_t *least = &least_ns[steps++], took = clock_ns(CLOCK_THREAD_CPUTIME_ID) - last_ns;
    last_ns += took;
    *least = *least ? MIN(*least, took) : took;
    return sum_ns += *least;
}

int main(int count, char **words)
{
    struct cluster cluster = {.ranks = CLUSTER_MOST_RANKS};
    if (count == 3) {
        cluster.nodes = (uint32_t)strtoul(words[1], NULL, 10);
        cluster.layout = !strcmp(words[2], "contiguous") ? contiguous
                         : !strcmp(words[2], "strided")  ? strided
                         : !strcmp(words[2], "subarray") ? subarray
                                                         : NULL;
    }
    if (!cluster.layout || cluster.nodes < 2 || cluster.nodes > LEDGER_MAX_NODES) {
        fputs("usage: planning NODES contiguous|strided|subarray\n", stderr);
        return EXIT_FAILED;
    }
    if (!(least_ns = calloc(cluster.nodes, MOST_STEPS_A_NODE * sizeof *least_ns)))
        return EXIT_FAILED;
    int64_t longest_ns = 0;
    int fences = 0;
    cluster_start(&cluster, (struct domains){DOMAIN_DEFAULT_SIZE, 1});
    while (cluster.calls < SPAN_SET_SIZE)
        fences += cluster_write(&cluster).fence_first;
    cluster.clock = steady_ns;
    for (int call = 0; call < TIMED_CALLS; call++) {
        steps = 0;
        fences += cluster_write(&cluster).fence_first;
    }
    for (uint32_t node = 0; node < cluster.nodes; node++)
        longest_ns = MAX(longest_ns, cluster.node[node].clock_ns);
    size_t kept = sizeof(struct leader) + CLUSTER_MOST_RANKS * sizeof(struct write_summary);
    printf("{\"call\": %.9f, \"fences\": %d, \"kept\": %zu, \"at_open\": %zu}\n",
           (double)longest_ns / 1e9, fences, kept,
           kept + cluster.nodes * sizeof(struct roster_row));
    free(cluster.node);
    free(least_ns);
    return 0;
}
