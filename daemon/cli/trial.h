/* A file that `spillway check` stages as a rank would, but with no MPI, and then removes. */
#pragma once

#include "common/ledger/ledger.h"
#include "common/stage/writer.h"

/* Where trials are made. */
struct trial_setup {
    const char *directory;
    const struct place *place;
    int64_t timeout_ms;
};

struct trial {
    char path[PATH_MAX];
    struct ledger_location location;
    int target;
    uint64_t open_id;
    struct link link;
    struct writer writer;
    uint64_t *block; /* what was staged last */
    int64_t block_size, size;
};

/* Makes the file in `setup->directory`. Nothing drains but in trial_drain, unless the spool fills.
 * Whatever this returns, trial_end must follow. Until then a signal that would end the command is
 * held back, and makes the next step fail with EINTR. */
int trial_begin(struct trial *trial, const struct trial_setup *setup, enum drain_mode mode,
                struct error *error);
/* Logs that many bytes, a multiple of 8, at the file's end, and makes the log durable. */
int trial_stage(struct trial *trial, int64_t bytes, struct error *error);
/* Drains what is logged. */
int trial_drain(struct trial *trial, struct error *error);
/* `result` is that of the steps so far. If it is 0, the file is closed and its last bytes are read
 * back. Then the file, its ledger and its logs are removed, and a signal that was held back is
 * raised. Returns the result of all, and keeps the first error. */
int trial_end(struct trial *trial, int result, struct error *error);
