#include "tests/programs/mpi/soak/journal.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

void require(bool condition, const char *what)
{
    if (!condition) {
        fprintf(stderr, "soak: %s failed\n", what);
        exit(1);
    }
}

int draw(uint64_t *state, int below)
{
    uint64_t mixed = *state += UINT64_C(0x9e3779b97f4a7c15);
    mixed = (mixed ^ mixed >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    mixed = (mixed ^ mixed >> 27) * UINT64_C(0x94d049bb133111eb);
    return (int)((mixed ^ mixed >> 31) % (uint64_t)below);
}

struct step plan(uint64_t seed, uint64_t number, int ranks)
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

enum { SEED_SHIFT = 48, NUMBER_SHIFT = 20 };

uint64_t word_of(uint64_t seed, uint64_t number, int place)
{
    return seed << SEED_SHIFT | number << NUMBER_SHIFT | (uint64_t)place;
}

static bool is_of_job(uint64_t word, uint64_t seed, int place)
{
    return word == word_of(seed, (word & ((UINT64_C(1) << SEED_SHIFT) - 1)) >> NUMBER_SHIFT, place);
}

struct journal *journal_map(const char *path)
{
    int fd = open(path, O_RDWR | O_CREAT, 0644);
    require(fd >= 0 && ftruncate(fd, sizeof(struct journal)) == 0, "opening the journal");
    struct journal *journal =
        mmap(NULL, sizeof *journal, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    require(journal != MAP_FAILED && close(fd) == 0, "mapping the journal");
    return journal;
}

static bool load(const char *path, uint64_t words[WORDS])
{
    int fd = open(path, O_RDONLY);
    return fd >= 0 && read(fd, words, WORDS * sizeof *words) >= 0 && close(fd) == 0;
}

/* A word must be that of the last write that returned, or of a later one that was under way. */
int journal_verify(const struct journal *journal, uint64_t seed, const char *path,
                   const char *found, bool lossy)
{
    static uint64_t words[WORDS], promised[WORDS];
    static bool excused[WORDS];
    int ranks = (int)journal->ranks;
    require(ranks > 0 && load(path, words), "reading the file");
    require(load(found, promised) || errno == ENOENT, "reading what the job found");
    uint64_t last = 0, writes = 0;
    for (int rank = 0; rank < ranks; rank++) {
        last = journal->returned[rank] > last ? journal->returned[rank] : last;
        writes += journal->returned[rank];
    }
    for (uint64_t number = 1; !lossy && number <= last + 1; number++) {
        struct step step = plan(seed, number, ranks);
        for (int i = 0; i < step.rounds * ranks; i++) {
            uint64_t returned = journal->returned[(i + step.turn) % ranks];
            int first = step.start + i * step.piece;
            for (int at = first; number <= returned + 1 && at < first + step.piece; at++) {
                promised[at] = number <= returned ? word_of(seed, number, at) : promised[at];
                excused[at] =
                    number > returned && (excused[at] || words[at] == word_of(seed, number, at));
            }
        }
    }
    for (int at = 0; at < WORDS; at++) {
        if (words[at] == promised[at] || excused[at] || (lossy && is_of_job(words[at], seed, at)))
            continue;
        printf("word %d is %016" PRIx64 ", not %016" PRIx64 "; the last step was %" PRIx64 "\n", at,
               words[at], promised[at], last);
        return 1;
    }
    printf("%" PRIu64 "\n", writes);
    return 0;
}
