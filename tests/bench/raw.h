/* Files that hold nothing but the job's words. */
#pragma once

#include "tests/bench/job.h"

#include <mpi.h>

/* Ends the job unless `code` is MPI_SUCCESS. */
void must(int code, const char *what);
void check_raw_file(const struct job *job, int64_t file, int64_t bytes);

/* `pieces` files for each rank, all open at once. */
extern const struct writer per_process_writer, pwrite_writer;
