/* job write PATH [KEY=VALUE...]   under a launcher; prints its times, in seconds, as JSON
 * job check PATH [KEY=VALUE...]   alone, with the same arguments and ranks=N
 *
 * Each round opens, writes, syncs, closes and then "computes" by sleeping. A phase's time is summed
 * over all but the first `untimed` rounds, and is that of the slowest rank. "elapsed" runs
 * from the first round to the end of MPI_Finalize. */
#include "tests/bench/job.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <mpi.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

void die(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    fputs("job: ", stderr);
    vfprintf(stderr, format, arguments);
    fputc('\n', stderr);
    va_end(arguments);
    exit(EXIT_FAILED);
}

uint64_t *buffer_of(int64_t bytes)
{
    static uint64_t *buffer;
    if (!buffer && !(buffer = calloc(1, (size_t)bytes)))
        die("out of memory");
    return buffer;
}

struct name name_of(const struct job *job, int64_t file)
{
    char round[24] = "", number[24] = "";
    if (job->rounds > 1)
        snprintf(round, sizeof round, ".%" PRId64, job->round);
    if (file >= 0)
        snprintf(number, sizeof number, ".%" PRId64, file);
    struct name name;
    if (snprintf(name.text, sizeof name.text, "%s%s%s", job->path, round, number) >= PATH_MAX)
        die("the path is too long");
    return name;
}

static void read_argument(struct job *job, const char *argument)
{
    const struct {
        const char *key;
        int64_t *value, least;
    } numbers[] = {{"size=", &job->size, 1},       {"block=", &job->block, WORD},
                   {"pieces=", &job->pieces, 1},   {"rounds=", &job->rounds, 1},
                   {"sync=", &job->sync, 0},       {"compute_ms=", &job->compute_ms, 0},
                   {"seed=", &job->seed, 0},       {"ranks=", &job->ranks, 1},
                   {"untimed=", &job->untimed, 0}, {"hold=", &job->hold, 0},
                   {"witness=", &job->witness, 0}};
    if (!strncmp(argument, "pattern=", strlen("pattern="))) {
        job->pattern = argument + strlen("pattern=");
        return;
    }
    if (!strncmp(argument, "style=", strlen("style="))) {
        job->style = argument + strlen("style=");
        return;
    }
    for (size_t i = 0; i < COUNT_OF(numbers); i++) {
        size_t length = strlen(numbers[i].key);
        char *end;
        if (strncmp(argument, numbers[i].key, length) != 0)
            continue;
        *numbers[i].value = strtoll(argument + length, &end, 10);
        if (!*end && end > argument + length && *numbers[i].value >= numbers[i].least)
            return;
    }
    die("bad argument %s", argument);
}

enum phase { OPEN, WRITE, SYNC, CLOSE, ALL, PHASES };

static void hold(const struct job *job)
{
    MPI_Barrier(MPI_COMM_WORLD);
    if (job->rank == 0 && (puts("held") < 0 || fflush(stdout) != 0))
        die("cannot print");
    for (;;)
        pause();
}

/* Made before any rank writes, and removed before any rank's close returns. */
static void tend_witness(const struct job *job, enum phase phase)
{
    static const char page[4096] = "open";
    if (!job->witness || (phase != OPEN && phase != CLOSE))
        return;
    struct name name = name_of(job, job->ranks * job->pieces);
    if (job->rank == 0 && phase == OPEN) {
        int fd = open(name.text, O_WRONLY | O_CREAT | O_EXCL | O_DSYNC, 0666);
        if (fd < 0 || write(fd, page, sizeof page) != sizeof page || close(fd) < 0)
            die("cannot make %s: %s", name.text, strerror(errno));
    } else if (job->rank == 0 && unlink(name.text) < 0) {
        die("cannot remove %s: %s", name.text, strerror(errno));
    }
    MPI_Barrier(MPI_COMM_WORLD);
}

static void run_round(const struct job *job, const struct writer *writer, double seconds[PHASES])
{
    void (*const steps[])(const struct job *) = {writer->open, writer->write,
                                                 job->sync ? writer->sync : NULL,
                                                 job->hold ? hold : writer->close};
    writer->fill(job);
    MPI_Barrier(MPI_COMM_WORLD);
    for (enum phase phase = OPEN; phase < ALL; phase++) {
        int64_t began = now_ns();
        if (steps[phase])
            steps[phase](job);
        tend_witness(job, phase);
        double took = job->round < job->untimed ? 0 : (double)(now_ns() - began) / 1e9;
        seconds[phase] += took;
        seconds[ALL] += took;
    }
    struct timespec left = {job->compute_ms / 1000, job->compute_ms % 1000 * 1000000};
    while (nanosleep(&left, &left) < 0 && errno == EINTR)
        continue;
}

static void run(struct job *job, const struct writer *writer)
{
    int rank, ranks;
    double seconds[PHASES] = {0};
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    job->rank = rank;
    job->ranks = ranks;
    writer->plan(job);
    int64_t started = now_ns();
    for (job->round = 0; job->round < job->rounds; job->round++)
        run_round(job, writer, seconds);
    MPI_Allreduce(MPI_IN_PLACE, seconds, PHASES, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
    int64_t began = now_ns();
    MPI_Finalize();
    if (rank == 0)
        printf("{\"bytes\": %" PRId64 ", \"open\": %.6f, \"write\": %.6f, \"sync\": %.6f, "
               "\"close\": %.6f, \"total\": %.6f, \"finalize\": %.6f, \"elapsed\": %.6f}\n",
               job->size * job->rounds, seconds[OPEN], seconds[WRITE], seconds[SYNC],
               seconds[CLOSE], seconds[ALL], (double)(now_ns() - began) / 1e9,
               (double)(now_ns() - started) / 1e9);
}

int main(int argc, char **argv)
{
    if (argc < 3 || (strcmp(argv[1], "write") != 0 && strcmp(argv[1], "check") != 0))
        die("usage: job write|check PATH [KEY=VALUE...]");
    struct job job = {.path = argv[2],
                      .pattern = "interleaved",
                      .style = "collective",
                      .size = 64 * MIB,
                      .block = MIB,
                      .pieces = 1,
                      .rounds = 1,
                      .ranks = 1};
    for (int i = 3; i < argc; i++)
        read_argument(&job, argv[i]);
    const struct writer *writer = writer_for(job.pattern);
    if (!writer || job.block % WORD || job.block > GIB)
        die("unknown pattern, or a block that is not whole words of at most 1 GiB");
    if (!strcmp(argv[1], "write")) {
        run(&job, writer);
        return EXIT_DONE;
    }
    writer->plan(&job);
    for (job.round = 0; job.round < job.rounds; job.round++)
        writer->check(&job);
    return EXIT_DONE;
}
