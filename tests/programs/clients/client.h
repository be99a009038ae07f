/* The frame of a program that drives an I/O library:
 *
 *   PROGRAM write SCENARIO...   writes a file for each, named after it, and reads it back
 *   PROGRAM check SCENARIO...   compares every value in those files with what is due
 *
 * No value depends on the number of ranks, so one rank can check what many wrote. Between steps
 * the ranks only meet in a barrier, as real programs do. With CLIENTS_SYNC set they also sync, as
 * the MPI standard asks and as a file system that buffers writes needs. */
#pragma once

#include <mpi.h>
#include <stdbool.h>
#include <stddef.h>

#define REQUIRE(condition) ((condition) ? (void)0 : give_up(__FILE__, __LINE__, #condition))

/* As a seed: the values that nobody wrote. */
enum { FILL = -7 };

extern int rank, ranks;
extern bool must_sync;

struct scenario {
    const char *name;
    void (*write)(const char *path);
    void (*check)(const char *path);
};

/* A rectangle of a two-dimensional array. */
struct slab {
    size_t row, column, rows, columns;
};

_Noreturn void give_up(const char *file, int line, const char *what);

/* The part of `whole` that belongs to the rank `shift` places after this one. */
struct slab rows_of(struct slab whole, int shift);
struct slab columns_of(struct slab whole, int shift);

/* Both return memory that the caller frees. */
int *blank_values(struct slab slab);
int *make_values(int seed, struct slab slab);

/* Ends the job unless `found` holds what make_values gives. Frees `found`. */
void expect_values(const char *name, int seed, struct slab slab, int *found);

/* `scenarios` ends with an entry that has no name. */
int run_scenarios(int argc, char **argv, const struct scenario *scenarios, const char *suffix);
