/* soak write FILE JOURNAL SEED STOP [HOW]   writes until the file STOP exists, or it is killed
 * soak verify FILE JOURNAL SEED             checks that every write that returned is in FILE
 * soak complete FILE JOURNAL SEED           the same, and that the job had begun to close it
 * soak fresh FILE JOURNAL SEED              checks only that nothing older has been written since
 *
 * With HOW the job is a restart. It opens FILE to "create" or "update" it, or to "read" it first,
 * and exits with 3 if that is refused. What it finds there goes into JOURNAL.found, which appears
 * before its first write. Between writes it may rename, unlink or reopen the file. */
#include "tests/programs/mpi/soak/journal.h"

#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { EXIT_REFUSED = 3 };

struct job {
    char path[PATH_MAX], found[PATH_MAX];
    struct journal *journal;
    uint64_t seed;
    MPI_File file;
    int mode;
    bool unlinked;
};

static int rank, ranks;
static uint64_t words[WORDS];

static void write_step(const struct job *job, struct step step, uint64_t number)
{
    int first = step.start + (rank + ranks - step.turn) % ranks * step.piece;
    int count = step.piece * step.rounds;
    for (int i = 0; i < count; i++)
        words[i] = word_of(job->seed, number,
                           first + i / step.piece * step.piece * ranks + i % step.piece);
    MPI_Datatype view;
    MPI_Type_vector(step.rounds, step.piece, step.piece * ranks, MPI_UINT64_T, &view);
    MPI_Type_commit(&view);
    require(MPI_File_set_view(job->file, (MPI_Offset)first * 8, MPI_UINT64_T, view, "native",
                              MPI_INFO_NULL) == MPI_SUCCESS,
            "MPI_File_set_view");
    MPI_Type_free(&view);
    require((step.independent ? MPI_File_write : MPI_File_write_all)(
                job->file, words, count, MPI_UINT64_T, MPI_STATUS_IGNORE) == MPI_SUCCESS,
            "a write");
}

static void open_file(struct job *job, int mode)
{
    double began = MPI_Wtime();
    int code = MPI_File_open(MPI_COMM_WORLD, job->path, mode, MPI_INFO_NULL, &job->file);
    if (rank == 0)
        dprintf(STDOUT_FILENO, "the open took %.0f ms\n", (MPI_Wtime() - began) * 1000);
    if (code != MPI_SUCCESS) {
        MPI_Finalize();
        exit(EXIT_REFUSED);
    }
    if (rank == 0 && mode != MPI_MODE_RDONLY)
        job->journal->is_open = true;
}

static void close_file(struct job *job)
{
    if (rank == 0)
        job->journal->is_open = false;
    MPI_Barrier(MPI_COMM_WORLD);
    require(MPI_File_close(&job->file) == MPI_SUCCESS, "MPI_File_close");
}

static void restart(struct job *job, const char *how)
{
    char part[PATH_MAX + 8];
    bool reads_first = strcmp(how, "read") == 0,
         reader = job->seed % (uint64_t)ranks == (uint64_t)rank;
    job->mode = MPI_MODE_RDWR | (strcmp(how, "create") == 0 ? MPI_MODE_CREATE : 0);
    MPI_Offset size = 0;
    dprintf(STDOUT_FILENO, "opening\n");
    open_file(job, reads_first ? MPI_MODE_RDONLY : job->mode);
    require(!reader || (MPI_File_get_size(job->file, &size) == MPI_SUCCESS &&
                        size <= (MPI_Offset)sizeof words &&
                        MPI_File_read_at(job->file, 0, words, (int)size, MPI_BYTE,
                                         MPI_STATUS_IGNORE) == MPI_SUCCESS),
            "the first read");
    if (reads_first) {
        close_file(job);
        open_file(job, job->mode);
    }
    MPI_Barrier(MPI_COMM_WORLD);
    if (reader) {
        snprintf(part, sizeof part, "%s.part", job->found);
        int fd = creat(part, 0644);
        require(fd >= 0 && write(fd, words, (size_t)size) == size && close(fd) == 0 &&
                    rename(part, job->found) == 0,
                "storing what it found");
    }
    MPI_Barrier(MPI_COMM_WORLD);
}

/* New names begin with "ckpt", here or in the directory "below". Half of the jobs do nothing of
 * this, and so have more pending when they end. */
static void meddle(struct job *job, uint64_t number)
{
    char old[PATH_MAX];
    uint64_t temper = job->seed, state = ~(job->seed << 32 | number);
    int kind = draw(&temper, 8), choice = draw(&state, 32);
    bool acts = draw(&state, ranks) == rank;
    if (kind >= 4 || job->unlinked)
        return;
    if (choice < 3) {
        memcpy(old, job->path, sizeof old);
        snprintf(job->path, sizeof job->path, "%sckpt.%d", choice ? "" : "below/", draw(&state, 3));
        if (acts)
            dprintf(STDOUT_FILENO, "renaming to %s\n", job->path);
        require(!acts || rename(old, job->path) == 0, "rename");
    } else if (choice < 5) {
        if (acts)
            dprintf(STDOUT_FILENO, "reopening\n");
        close_file(job);
        open_file(job, job->mode);
    } else if (choice < 9 && kind == 0) {
        job->unlinked = true;
        if (acts)
            dprintf(STDOUT_FILENO, "unlinking\n");
        require(!acts || unlink(job->path) == 0, "unlink");
    }
    MPI_Barrier(MPI_COMM_WORLD);
}

static int run_job(struct job *job, const char *stop, const char *how)
{
    int stopping = 0;
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    require(ranks <= MOST_RANKS, "counting the ranks");
    job->journal->ranks = ranks;
    if (how)
        restart(job, how);
    else
        open_file(job, MPI_MODE_CREATE | MPI_MODE_RDWR);
    for (uint64_t number = 1; !stopping; number++) {
        struct step step = plan(job->seed, number, ranks);
        write_step(job, step, number);
        job->journal->returned[rank] = number;
        if (number == 1)
            dprintf(STDOUT_FILENO, "rank %d is %d\n", rank, getpid());
        require(!step.sync || MPI_File_sync(job->file) == MPI_SUCCESS, "MPI_File_sync");
        stopping = access(stop, F_OK) == 0;
        MPI_Allreduce(MPI_IN_PLACE, &stopping, 1, MPI_INT, MPI_MAX, MPI_COMM_WORLD);
        if (how)
            meddle(job, number);
    }
    close_file(job);
    return MPI_Finalize();
}

int main(int argc, char **argv)
{
    static struct job job;
    bool writes = argc > 1 && strcmp(argv[1], "write") == 0;
    require(argc >= 5 + writes, "reading the arguments");
    snprintf(job.path, sizeof job.path, "%s", argv[2]);
    snprintf(job.found, sizeof job.found, "%s.found", argv[3]);
    job.journal = journal_map(argv[3]);
    job.seed = strtoull(argv[4], NULL, 10);
    if (writes)
        return run_job(&job, argv[5], argv[6]);
    if (strcmp(argv[1], "complete") == 0 && job.journal->is_open) {
        puts("its job never closed it");
        return 1;
    }
    return journal_verify(job.journal, job.seed, job.path, job.found,
                          strcmp(argv[1], "fresh") == 0);
}
