/* The control page, which a daemon shares with all of its user's processes on the node. */
#pragma once

#include "common/format/stamp.h"

#include <stdatomic.h>

enum { CONTROL_BUCKETS = 960 };

struct control {
    struct stamp stamp; /* covers `node_id` */
    uint64_t node_id;   /* ranks that see the same value are one node */
    /* Counts entries by inode number. Where it is 0, a file has nothing pending on this node. */
    _Atomic uint32_t entries[CONTROL_BUCKETS];
};

#define CONTROL_MAGIC MAGIC('S', 'P', 'W', 'C')
enum { CONTROL_VERSION = 1, CONTROL_STAMPED = offsetof(struct control, entries) };

/* How often a job has taken a folder beside this one. The count follows the structure in the file,
 * which ends before it while it is 0. Only a mapping of the file has it. */
static inline uint32_t control_claims(const struct control *mapped)
{
    return *(const _Atomic uint32_t *)(mapped + 1);
}

static inline _Atomic uint32_t *control_bucket(struct control *control, uint64_t inode)
{
    return &control->entries[inode % CONTROL_BUCKETS];
}
