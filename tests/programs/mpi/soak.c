/* soak write FILE JOURNAL SEED STOP   writes until the file STOP exists, or until it is killed
 * soak verify FILE JOURNAL SEED       checks that every write that returned is in FILE
 *
 * The seed decides each step: a range of the file, how its pieces go round the ranks, and the call.
 * Steps overlap all the time. Each word of the file names its place and the step that wrote it, and
 * each rank notes in the mapped journal the last step from which it has returned. */
#include <fcntl.h>
#include <inttypes.h>
#include <mpi.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { WORDS = 512 * 1024, MOST_RANKS = 8 };

struct journal {
    int64_t ranks;
    volatile uint64_t returned[MOST_RANKS];
};

/* In words. Piece i belongs to rank (i + turn) % ranks. */
struct step {
    int start, piece, rounds, turn;
    bool independent, sync;
};

static uint64_t words[WORDS];

static void require(bool condition, const char *what)
{
    if (!condition) {
        fprintf(stderr, "soak: %s failed\n", what);
        exit(1);
    }
}

static int draw(uint64_t *state, int below)
{
    uint64_t mixed = *state += UINT64_C(0x9e3779b97f4a7c15);
    mixed = (mixed ^ mixed >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    mixed = (mixed ^ mixed >> 27) * UINT64_C(0x94d049bb133111eb);
    return (int)((mixed ^ mixed >> 31) % (uint64_t)below);
}

static struct step plan(uint64_t seed, uint64_t number, int ranks)
{
    uint64_t state = seed << 32 | number;
    struct step step = {.piece = 1 + draw(&state, 1 << (4 + draw(&state, 13)))};
    step.rounds = step.piece > 2048 ? 1 : 1 + draw(&state, 16);
    step.start = draw(&state, WORDS - step.piece * step.rounds * ranks + 1);
    step.turn = draw(&state, ranks);
    step.independent = draw(&state, 8) == 0;
    step.sync = draw(&state, 64) == 0;
    return step;
}

static uint64_t word_of(uint64_t number, int place)
{
    return number << 32 | (uint64_t)place;
}

static void write_step(MPI_File file, struct step step, uint64_t number, int rank, int ranks)
{
    int first = step.start + (rank + ranks - step.turn) % ranks * step.piece;
    int count = step.piece * step.rounds;
    for (int i = 0; i < count; i++)
        words[i] = word_of(number, first + i / step.piece * step.piece * ranks + i % step.piece);
    MPI_Datatype view;
    MPI_Type_vector(step.rounds, step.piece, step.piece * ranks, MPI_UINT64_T, &view);
    MPI_Type_commit(&view);
    require(MPI_File_set_view(file, (MPI_Offset)first * 8, MPI_UINT64_T, view, "native",
                              MPI_INFO_NULL) == MPI_SUCCESS,
            "MPI_File_set_view");
    MPI_Type_free(&view);
    require((step.independent ? MPI_File_write : MPI_File_write_all)(
                file, words, count, MPI_UINT64_T, MPI_STATUS_IGNORE) == MPI_SUCCESS,
            "a write");
}

static int run_job(const char *path, struct journal *journal, uint64_t seed, const char *stop)
{
    int rank, ranks, stopping = 0;
    MPI_File file;
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    require(ranks <= MOST_RANKS, "counting the ranks");
    journal->ranks = ranks;
    require(MPI_File_open(MPI_COMM_WORLD, path, MPI_MODE_CREATE | MPI_MODE_RDWR, MPI_INFO_NULL,
                          &file) == MPI_SUCCESS,
            "MPI_File_open");
    for (uint64_t number = 1; !stopping; number++) {
        struct step step = plan(seed, number, ranks);
        write_step(file, step, number, rank, ranks);
        journal->returned[rank] = number;
        if (number == 1)
            dprintf(STDOUT_FILENO, "rank %d is %d\n", rank, getpid());
        require(!step.sync || MPI_File_sync(file) == MPI_SUCCESS, "MPI_File_sync");
        stopping = access(stop, F_OK) == 0;
        MPI_Allreduce(MPI_IN_PLACE, &stopping, 1, MPI_INT, MPI_MAX, MPI_COMM_WORLD);
    }
    require(MPI_File_close(&file) == MPI_SUCCESS, "MPI_File_close");
    return MPI_Finalize();
}

/* A word must be that of the last write that returned, or of a later one that was under way. */
static int verify(const char *path, const struct journal *journal, uint64_t seed)
{
    static uint64_t promised[WORDS];
    static bool excused[WORDS];
    int ranks = (int)journal->ranks, fd = open(path, O_RDONLY);
    require(ranks > 0 && fd >= 0 && read(fd, words, sizeof words) >= 0, "reading the file");
    uint64_t last = 0, writes = 0;
    for (int rank = 0; rank < ranks; rank++) {
        last = journal->returned[rank] > last ? journal->returned[rank] : last;
        writes += journal->returned[rank];
    }
    for (uint64_t number = 1; number <= last + 1; number++) {
        struct step step = plan(seed, number, ranks);
        for (int i = 0; i < step.rounds * ranks; i++) {
            uint64_t returned = journal->returned[(i + step.turn) % ranks];
            int first = step.start + i * step.piece;
            for (int at = first; number <= returned + 1 && at < first + step.piece; at++) {
                promised[at] = number <= returned ? word_of(number, at) : promised[at];
                excused[at] =
                    number > returned && (excused[at] || words[at] == word_of(number, at));
            }
        }
    }
    for (int at = 0; at < WORDS; at++) {
        if (words[at] == promised[at] || excused[at])
            continue;
        printf("word %d is %016" PRIx64 ", not %016" PRIx64 "; the last step was %" PRIx64 "\n", at,
               words[at], promised[at], last);
        return 1;
    }
    printf("%" PRIu64 "\n", writes);
    return 0;
}

int main(int argc, char **argv)
{
    require(argc >= 5, "reading the arguments");
    int fd = open(argv[3], O_RDWR | O_CREAT, 0644);
    require(fd >= 0 && ftruncate(fd, sizeof(struct journal)) == 0, "opening the journal");
    struct journal *journal =
        mmap(NULL, sizeof *journal, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    require(journal != MAP_FAILED, "mapping the journal");
    uint64_t seed = strtoull(argv[4], NULL, 10);
    if (strcmp(argv[1], "verify") == 0)
        return verify(argv[2], journal, seed);
    require(argc == 6, "reading the arguments");
    return run_job(argv[2], journal, seed, argv[5]);
}
