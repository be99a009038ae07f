#include "tests/programs/clients/client.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int rank, ranks;
bool must_sync;
static char current_path[256];

void give_up(const char *file, int line, const char *what)
{
    fprintf(stderr, "%s:%d: rank %d, %s: %s\n", file, line, rank, current_path, what);
    MPI_Abort(MPI_COMM_WORLD, 1);
    abort();
}

static void split(size_t *start, size_t *length, int shift)
{
    size_t part = (size_t)((rank + shift) % ranks);
    size_t first = *length * part / (size_t)ranks, end = *length * (part + 1) / (size_t)ranks;
    *start += first;
    *length = end - first;
}

struct slab rows_of(struct slab whole, int shift)
{
    split(&whole.row, &whole.rows, shift);
    return whole;
}

struct slab columns_of(struct slab whole, int shift)
{
    split(&whole.column, &whole.columns, shift);
    return whole;
}

static int value_at(int seed, struct slab slab, size_t index)
{
    size_t row = slab.row + index / slab.columns, column = slab.column + index % slab.columns;
    return seed == FILL ? FILL : (int)(row * 2048 + column) * 256 + seed;
}

int *blank_values(struct slab slab)
{
    int *values = calloc(slab.rows * slab.columns + 1, sizeof *values);
    REQUIRE(values);
    return values;
}

int *make_values(int seed, struct slab slab)
{
    int *values = blank_values(slab);
    for (size_t i = 0; i < slab.rows * slab.columns; i++)
        values[i] = value_at(seed, slab, i);
    return values;
}

void expect_values(const char *name, int seed, struct slab slab, int *found)
{
    for (size_t i = 0; i < slab.rows * slab.columns; i++) {
        if (found[i] == value_at(seed, slab, i))
            continue;
        char text[200];
        snprintf(text, sizeof text, "%s[%zu][%zu] is %d, not %d", name, slab.row + i / slab.columns,
                 slab.column + i % slab.columns, found[i], value_at(seed, slab, i));
        give_up(__FILE__, __LINE__, text);
    }
    free(found);
}

int run_scenarios(int argc, char **argv, const struct scenario *scenarios, const char *suffix)
{
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    must_sync = getenv("CLIENTS_SYNC") != NULL;
    REQUIRE(argc > 2);
    bool writing = strcmp(argv[1], "write") == 0;
    REQUIRE(writing || strcmp(argv[1], "check") == 0);
    for (int i = 2; i < argc; i++) {
        snprintf(current_path, sizeof current_path, "%s%s", argv[i], suffix);
        const struct scenario *scenario = scenarios;
        while (scenario->name && strcmp(scenario->name, argv[i]) != 0)
            scenario++;
        REQUIRE(scenario->name);
        (writing ? scenario->write : scenario->check)(current_path);
    }
    return MPI_Finalize() != MPI_SUCCESS;
}
