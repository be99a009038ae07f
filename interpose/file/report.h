/* What became of a job's writes, for the summary of `spillway run` and for the job's account.
 * Safe in any thread. */
#pragma once

#include "common/config/settings.h"
#include "interpose/file/tally.h"

/* Whether anybody reads reports. */
bool report_is_wanted(void);

/* Rank 0 tells of a staged file at both ends, so that the summary can name one that it lacks. */
void report_is_open(const char *path, bool is_open);
/* Every process gives its own tally, before it is added to those of other ranks. */
void report_share(const struct tally *tally);
void report_file(const char *path, const struct tally *tally, const struct settings *settings,
                 uint32_t nodes, int64_t domain_size);
/* A POSIX call has waited this long for a drain. */
void report_posix_wait(int64_t ns);
/* This much of that was a rename's or a deletion's, for a file that was closed early. */
void report_rename_wait(int64_t ns);
/* Counts a rename or deletion that has joined a plan. */
void report_deferral(void);
/* At MPI_Finalize, which took this long on top, and again at exit for what is new since. */
void report_finish(int64_t finalize_ns);
