/* Random sequences of MPI-IO calls, checked against a model of the file in memory. It works in the
 * current directory. A seed gives the same calls for the same MPI, ranks and options.
 *
 *   model [-n NODES] [-x GROUPS] [-p PART] [-b] [-N] [-v] FIRST-SEED COUNT
 *
 *   -n  how many nodes the ranks are spread over
 *   -x  groups of steps to leave out, with commas between them, or "all"
 *   -p  play one job of two: "leave", "resume" or "copy"; see model/restart.c
 *   -b  mostly independent accesses in one piece, to files that close early: they bid for leases
 *   -N  Spillway is not loaded: ask only what MPI alone gets right
 *   -v  print each call before it is made */
#include "tests/programs/mpi/model/model.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Tests keep seeds that once failed, and run them with "-x all". So a new step needs a group. */
static const struct step {
    int weight;
    void (*take)(struct model *, struct handle *);
    const char *group;
} steps[] = {
    {56, step_access, NULL},       {11, step_set_view, NULL}, {6, step_seek, NULL},
    {2, step_seek_shared, NULL},   {6, step_get_size, NULL},  {3, step_resize, NULL},
    {3, step_sync, NULL},          {2, step_atomicity, NULL}, {2, step_inquire, NULL},
    {3, step_second_handle, NULL}, {3, step_reopen, NULL},    {1, step_set_info, NULL},
    {3, step_rename, "names"},     {1, step_unlink, "names"}, {2, step_copy, "copy"},
    {2, step_rotate, "defer"},
};

bool plays_group(const struct model *model, const char *group)
{
    return strcmp(model->left_out, "all") != 0 && !strstr(model->left_out, group);
}

static int weight_of(const struct model *model, const struct step *step)
{
    if (model->bids && (step->take == step_set_view || step->take == step_atomicity))
        return 0;
    if (model->bids && step->take == step_access)
        return 3 * step->weight;
    return !step->group || plays_group(model, step->group) ? step->weight : 0;
}

static void take_step(struct model *model)
{
    bool second = model->handles[1].open && one_in(&model->dice, 2);
    int64_t total = 0;
    for (size_t i = 0; i < COUNT_OF(steps); i++)
        total += weight_of(model, &steps[i]);
    const struct step *step = steps;
    for (int64_t left = roll(&model->dice, 0, total - 1); left >= weight_of(model, step); step++)
        left -= weight_of(model, step);
    step->take(model, &model->handles[second]);
}

/* Without Spillway the file is always current, so the call at fault can be the last one shown. */
static void check_file(const struct model *model)
{
    MUST(MPI_Barrier(MPI_COMM_WORLD));
    if (model->rank == 0 && !model->unlinked)
        image_compare(&model->image, model->path);
    MUST(MPI_Barrier(MPI_COMM_WORLD));
}

static void begin(struct model *model)
{
    static const int64_t limits[] = {2 * KIB, 8 * KIB, 8 * KIB, 32 * KIB, 128 * KIB};
    struct dice *dice = &model->dice;
    snprintf(model->path, sizeof(model->path), "model-%ld.dat", model->seed);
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
    if (reader == model->rank && !model->unlinked) {
        image_compare(&model->image, model->path);
        MUST(MPI_File_delete(model->path, MPI_INFO_NULL));
    }
    barrier(model);
}

enum part { WHOLE, LEAVE, RESUME, COPY, PARTS };

static enum part part_named(const char *name)
{
    static const char *const names[PARTS] = {"whole", "leave", "resume", "copy"};
    enum part part = WHOLE;
    while (part < PARTS && strcmp(names[part], name) != 0)
        part++;
    return part;
}

static void play(struct model *model, enum part part)
{
    model->dice.state = (uint64_t)model->seed ^ (part >= RESUME ? (uint64_t)part << 60 : 0);
    model->dice.state = roll_bits(&model->dice);
    if (part >= RESUME)
        restart_resume(model, part == COPY);
    else
        begin(model);
    for (int64_t left = roll(&model->dice, 5, model->big ? 20 : 60); left > 0; left--) {
        take_step(model);
        if (model->native)
            check_file(model);
    }
    (part == LEAVE ? restart_leave : end)(model);
    check_bystanders(model);
    image_end(&model->image);
}

int main(int argc, char **argv)
{
    struct model start = {.nodes = 1, .left_out = ""};
    enum part part = WHOLE;
    bool verbose = false, usable = true;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &start.rank);
    MPI_Comm_size(MPI_COMM_WORLD, &start.ranks);
    for (int option; (option = getopt(argc, argv, "n:x:p:bNv")) != -1;) {
        if (option == 'n')
            start.nodes = (int)strtol(optarg, NULL, 10);
        if (option == 'x')
            start.left_out = optarg;
        if (option == 'p')
            part = part_named(optarg);
        start.bids |= option == 'b';
        start.native |= option == 'N';
        verbose |= option == 'v';
        usable &= option != '?';
    }
    if (!usable || part == PARTS || argc - optind != 2 || start.ranks > MAX_RANKS) {
        fprintf(stderr,
                "usage: model [-n NODES] [-x GROUPS] [-p PART] [-b] [-N] [-v] FIRST-SEED COUNT, "
                "on 1 to %d ranks\n",
                MAX_RANKS);
        return EXIT_USAGE;
    }
    long first = strtol(argv[optind], NULL, 10), count = strtol(argv[optind + 1], NULL, 10);
    for (long seed = first; seed < first + count; seed++) {
        struct model model = start;
        model.seed = seed;
        trace_start(model.rank, seed, verbose);
        play(&model, part);
    }
    MUST(part == LEAVE ? MPI_Barrier(MPI_COMM_WORLD) : MPI_Finalize());
    if (start.rank == 0)
        dprintf(STDOUT_FILENO, "%ld seeds from %ld: no difference\n", count, first);
    /* The launcher ends the others, once it has passed that line on. */
    if (part == LEAVE)
        return start.rank == 0 ? raise(SIGKILL) : pause();
    return 0;
}
