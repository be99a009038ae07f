/* The lines that the library reported of a job, read once and added up. */
#pragma once

#include "common/base/base.h"

#include <stdio.h>

/* Where one process was blocked, in nanoseconds. */
struct blocked {
    int64_t write_ns, open_ns, fence_ns, sync_ns, close_ns, posix_ns, finalize_ns;
};

/* A wait for the drain that one of the keys of `overlap` would hide. */
struct avoidable {
    int64_t ns;
    bool waits;  /* for some staged file, the key has the value that waits */
    bool is_set; /* and is set itself, so that `overlap` would not change it */
};

struct process_times {
    int64_t pid;
    struct blocked blocked;
    int64_t all_ns;
    struct avoidable close, sync, rename;
};

struct direct_bytes {
    char *reason; /* a key of DIRECT_REASONS, or a newer library's */
    int64_t bytes;
};

/* What the ranks that reached MPI_Finalize and found the report wrote, as the kernel counts it. */
struct output {
    int64_t processes, all_bytes;
    int64_t log_bytes, direct_bytes; /* MPI-IO's part */
    int64_t ranks;                   /* on all hosts; 0 if they made no MPI-IO call */
};

struct job_report {
    size_t files; /* that were written to */
    int64_t staged_bytes, direct_bytes, exchanged_bytes;
    struct direct_bytes *reasons; /* in the order of their first mention */
    size_t reason_count;
    bool detached;
    size_t unclosed;     /* staged files */
    char *last_unclosed; /* NULL if there is none */
    struct output output;
    bool is_empty;
    /* Processes wait side by side, so times are summed only within each. */
    struct process_times slowest;
};

/* Reads `lines` to its end, and passes over what is no report. */
struct job_report job_report_read(FILE *lines);
void job_report_free(struct job_report *report);
