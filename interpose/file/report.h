/* What became of a file's writes, for the summary of `spillway run`. */
#pragma once

#include "interpose/order/route.h"

/* All int64_t, so that each half can be reduced as an array. */
struct tally {
    struct {
        int64_t staged_bytes, exchanged_bytes, fences;
        int64_t direct[REASON_COUNT];
    } sums;
    struct {
        int64_t open_ns; /* only what Spillway adds to it */
        int64_t write_ns, fence_ns, sync_ns, close_ns;
    } times;
};

/* Whether anybody reads reports. */
bool report_is_wanted(void);
void report_file(const char *path, const struct tally *tally, const struct settings *settings,
                 uint32_t nodes, int64_t domain_size);
/* At MPI_Finalize, which took this long on top. */
void report_finish(int64_t finalize_ns);
