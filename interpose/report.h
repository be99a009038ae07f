/* What became of a file's writes, for the summary of `spillway run`. */
#pragma once

#include "common/settings.h"

/* Why bytes were not staged. */
#define DIRECT_REASONS(X) \
    X(disabled)           \
    X(unusable)           \
    X(shared)             \
    X(independent)        \
    X(full)               \
    X(fences)             \
    X(atomic)             \
    X(datarep)            \
    X(shared_pointer)     \
    X(memory)

#define REASON_NAME(name) REASON_##name,
enum reason { DIRECT_REASONS(REASON_NAME) REASON_COUNT, REASON_NONE = REASON_COUNT };

/* All int64_t, so that each half can be reduced as an array. */
struct tally {
    struct {
        int64_t staged_bytes, exchanged_bytes, fences;
        int64_t direct[REASON_COUNT];
    } sums;
    struct {
        int64_t write_ns, fence_ns, sync_ns, close_ns;
    } times;
};

/* Whether anybody reads reports. */
bool report_is_wanted(void);
void report_file(const char *path, const struct tally *tally, const struct settings *settings,
                 uint32_t nodes, int64_t domain_size);
/* At MPI_Finalize, which took this long on top. */
void report_finish(int64_t finalize_ns);
