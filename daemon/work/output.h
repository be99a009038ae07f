/* Writing to the target so that success is proof. For workers only: every call can block. */
#pragma once

#include "daemon/work/meter.h"
#include "daemon/work/window.h"

struct target {
    int fd;           /* the daemon's own open, or -1 */
    bool local;       /* its file system reports a failed write-back to every descriptor */
    bool synchronous; /* opened with O_DSYNC */
    bool readable;
};

/* Opens the file behind the descriptor `known`, which may be O_PATH. */
int target_open(struct target *target, int known, struct error *error);

/* What a write accounts to, and when it gives up. */
struct target_traffic {
    struct meter *meter;
    _Atomic int64_t *written;
    int (*permit)(void *context, struct error *error); /* asked just before each write */
    void *context;
};

/* Writes the window's extents and nothing else. Several threads may do so at once. */
int target_write(const struct target *target, const struct window *window,
                 const struct target_traffic *traffic, struct error *error);
/* After this, all that target_write accepted is durable. */
int target_commit(const struct target *target, struct error *error);
