/* The checkpoint job that the benchmark and the demo run. main.c times it; a writer does the I/O.
 *
 * Each 8-byte word of a file is a function of the seed, the round, the file and its offset, so a
 * check needs nothing but the job's arguments. */
#pragma once

#include "common/base/base.h"

enum { WORD = sizeof(uint64_t) };

struct job {
    const char *path, *pattern, *style;
    int64_t size;   /* of a round, over all ranks; a writer rounds it to fit */
    int64_t block;  /* bytes a call */
    int64_t pieces; /* files a rank, or HDF5 datasets */
    int64_t rounds, untimed, compute_ms, sync, seed;
    int64_t hold; /* the job waits to be killed, in place of its close */
    int64_t
        witness; /* a second file shows that the target is open: the least that a ledger costs */
    int64_t rank, ranks, round;
};

struct writer {
    /* Makes `size` fit the pattern. No MPI call, since a check makes none. */
    void (*plan)(struct job *job);
    /* Prepares the round's data, and is not timed. */
    void (*fill)(const struct job *job);
    void (*open)(const struct job *job);
    void (*write)(const struct job *job);
    void (*sync)(const struct job *job);
    void (*close)(const struct job *job);
    /* Reads a round's files back, in one process and without MPI. */
    void (*check)(const struct job *job);
};

/* Each program has one file that defines this. NULL if it does not know the pattern. */
const struct writer *writer_for(const char *pattern);

_Noreturn void die(const char *format, ...) PRINTF_LIKE(1);
/* A zeroed buffer that lives, and is returned again, until the process ends. */
uint64_t *buffer_of(int64_t bytes);

struct name {
    char text[PATH_MAX];
};

/* PATH, followed by ".ROUND" if there are several rounds, and by ".FILE" if `file` is not -1. */
struct name name_of(const struct job *job, int64_t file);

static inline uint64_t word_at(const struct job *job, int64_t file, int64_t index)
{
    uint64_t salt = (uint64_t)(job->seed * 1000003 + job->round) * 1000003 + (uint64_t)(file + 2);
    return ((salt << 36) + (uint64_t)index + 1) * UINT64_C(0x9e3779b97f4a7c15);
}

static inline int64_t round_to(int64_t size, int64_t unit)
{
    return MAX(1, (size + unit - 1) / unit) * unit;
}
