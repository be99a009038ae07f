/* Files that hold nothing but the job's words. */
#pragma once

#include "tests/bench/job.h"

#include <mpi.h>

/* Ends the job unless `code` is MPI_SUCCESS. */
void must(int code, const char *what);
/* Ends the job unless `path` has that size, and from `start` the round's words of file `number`. */
void check_words(const struct job *job, const char *path, int64_t number, int64_t start,
                 int64_t bytes, int64_t file_size);

/* The steps that differ between the styles. `style_choose` comes first. */
void style_choose(const struct job *job);
/* Where in its file the round begins. */
int64_t style_start(const struct job *job);
void style_open(const struct job *job, int mode, MPI_File *file);
void style_write(MPI_File file, int64_t offset, const void *words, int count, MPI_Datatype type);
void style_close(const struct job *job, MPI_File *file);
void style_check(const struct job *job);

/* `pieces` files for each rank, all open at once. */
extern const struct writer per_process_writer, pwrite_writer;

/* NULL unless the pattern is one of floor.c. */
const struct writer *floor_writer(const char *pattern);
