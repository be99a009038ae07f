/* Random sequences of MPI-IO calls, checked against a model of the file in memory. It works in the
 * current directory. A seed gives the same calls for the same MPI, ranks and options.
 *
 *   model [-n NODES] [-N] [-v] FIRST-SEED COUNT
 *
 *   -n  how many nodes the ranks are spread over
 *   -N  Spillway is not loaded: ask only what MPI alone gets right
 *   -v  print each call before it is made */
#include "tests/programs/mpi/model/model.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const struct {
    int weight;
    void (*take)(struct model *, struct handle *);
} steps[] = {
    {56, step_access},  {11, step_set_view},     {6, step_seek},   {2, step_seek_shared},
    {6, step_get_size}, {3, step_resize},        {3, step_sync},   {2, step_atomicity},
    {2, step_inquire},  {3, step_second_handle}, {3, step_reopen}, {1, step_set_info},
};

static void take_step(struct model *model)
{
    bool second = model->handles[1].open && one_in(&model->dice, 2);
    int64_t total = 0;
    for (size_t i = 0; i < COUNT_OF(steps); i++)
        total += steps[i].weight;
    size_t chosen = 0;
    for (int64_t left = roll(&model->dice, 0, total - 1); left >= steps[chosen].weight; chosen++)
        left -= steps[chosen].weight;
    steps[chosen].take(model, &model->handles[second]);
}

/* Without Spillway the file is always current, so the call at fault can be the last one shown. */
static void check_file(const struct model *model)
{
    MUST(MPI_Barrier(MPI_COMM_WORLD));
    if (model->rank == 0)
        image_compare(&model->image, model->path);
    MUST(MPI_Barrier(MPI_COMM_WORLD));
}

static void begin(struct model *model, long seed)
{
    static const int64_t limits[] = {2 * KIB, 8 * KIB, 8 * KIB, 32 * KIB, 128 * KIB};
    struct dice *dice = &model->dice;
    dice->state = (uint64_t)seed;
    dice->state = roll_bits(dice);
    snprintf(model->path, sizeof(model->path), "model-%ld.dat", seed);
    model->big = one_in(dice, 30);
    model->limit = model->big ? 12 * MIB : PICK(dice, limits);
    image_start(&model->image, model->limit);
    if (one_in(dice, 3)) {
        struct piece old = {0, roll(dice, 1, model->limit)};
        trace("the file starts with %ld bytes", (long)old.length);
        image_write(&model->image, old, roll_bits(dice));
        if (model->rank == 0)
            image_store(&model->image, model->path);
    } else if (model->rank == 0 && unlink(model->path) != 0 && errno != ENOENT) {
        fail("cannot remove an old %s: %s", model->path, strerror(errno));
    }
    open_handle(model, &model->handles[0], true);
}

static void end(struct model *model)
{
    for (int i = HANDLES - 1; i >= 0; i--)
        close_handle(model, &model->handles[i]);
    barrier(model);
    int reader = (int)roll(&model->dice, 0, model->ranks - 1);
    trace("rank %d reads the file by POSIX and deletes it", reader);
    if (reader == model->rank) {
        image_compare(&model->image, model->path);
        MUST(MPI_File_delete(model->path, MPI_INFO_NULL));
    }
    barrier(model);
    image_end(&model->image);
}

int main(int argc, char **argv)
{
    struct model start = {.nodes = 1};
    bool verbose = false, usable = true;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &start.rank);
    MPI_Comm_size(MPI_COMM_WORLD, &start.ranks);
    for (int option; (option = getopt(argc, argv, "n:Nv")) != -1;) {
        if (option == 'n')
            start.nodes = (int)strtol(optarg, NULL, 10);
        start.native |= option == 'N';
        verbose |= option == 'v';
        usable &= option != '?';
    }
    if (!usable || argc - optind != 2 || start.ranks > MAX_RANKS) {
        fprintf(stderr, "usage: model [-n NODES] [-N] [-v] FIRST-SEED COUNT, on 1 to %d ranks\n",
                MAX_RANKS);
        return EXIT_USAGE;
    }
    long first = strtol(argv[optind], NULL, 10), count = strtol(argv[optind + 1], NULL, 10);
    for (long seed = first; seed < first + count; seed++) {
        struct model model = start;
        trace_start(model.rank, seed, verbose);
        begin(&model, seed);
        for (int64_t left = roll(&model.dice, 5, model.big ? 20 : 60); left > 0; left--) {
            take_step(&model);
            if (model.native)
                check_file(&model);
        }
        end(&model);
    }
    MPI_Finalize();
    if (start.rank == 0)
        printf("%ld seeds from %ld: no difference\n", count, first);
    return 0;
}
