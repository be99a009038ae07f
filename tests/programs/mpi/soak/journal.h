/* What a job of the kill soak writes, and how far it got. No MPI is used here.
 *
 * The seed decides each step: a range of the file, how its pieces go round the ranks, and the call.
 * Steps overlap all the time. Each word of the file names its place, and the job and step that
 * wrote it. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum { WORDS = 512 * 1024, MOST_RANKS = 8 };

/* Mapped by every rank. */
struct journal {
    int64_t ranks;
    volatile int64_t is_open;
    volatile uint64_t returned[MOST_RANKS]; /* the last step from which each has */
};

/* In words. Piece i belongs to rank (i + turn) % ranks. */
struct step {
    int start, piece, rounds, turn;
    bool independent, sync;
};

void require(bool condition, const char *what);
int draw(uint64_t *state, int below);
struct step plan(uint64_t seed, uint64_t number, int ranks);
uint64_t word_of(uint64_t seed, uint64_t number, int place);

struct journal *journal_map(const char *path);
/* Words that the job never wrote must be as in the file `found`, or 0 if there is none. With
 * `lossy`, the others may be so too, or of any step of this job. Returns an exit status. */
int journal_verify(const struct journal *journal, uint64_t seed, const char *path,
                   const char *found, bool lossy);
