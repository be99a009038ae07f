/* The segments in a daemon's folder, and the room that they take. Belongs to the loop. */
#pragma once

#include "common/config/settings.h"
#include "common/format/log.h"
#include "daemon/spool/memory_group.h"

#include <sys/queue.h>

struct segment {
    struct segment_id id; /* all but `sequence` are 0 in a free one */
    int64_t size;
    bool durable; /* it has ended, and was flushed after that */
    TAILQ_ENTRY(segment) link;
};

TAILQ_HEAD(segment_list, segment);

struct spool {
    int folder, files, kept, logs, free; /* directories */
    int64_t capacity, reserve;
    int64_t used, recycled; /* together at most `capacity` */
    int64_t recycle_limit;
    struct memory_group group;
    bool is_charged; /* it lies in memory, and that counts against the group's limit */
    bool is_frugal;  /* and jobs in the group may yet need all of the limit */
    uint64_t next_free;
    struct segment_list free_segments; /* the most recently used first */
};

int spool_open(struct spool *spool, int folder, struct error *error);
/* Call once the segments in use are counted, and when the settings change. `beside_jobs`: the
 * daemon may share its cgroup with the programs. */
void spool_configure(struct spool *spool, const struct settings *settings, bool beside_jobs);
/* Calls `visit` for each name in one of the directories. */
int spool_each(int directory, void (*visit)(void *context, const char *name), void *context);

/* Counts a segment that an earlier daemon left in `logs`. NULL if it is not a plain file. */
struct segment *spool_adopt(struct spool *spool, struct segment_id id);
/* A segment of `size` bytes, recycled if possible. Fails with ENOSPC if there is no room. */
struct segment *spool_take(struct spool *spool, struct segment_id id, int64_t size,
                           struct error *error);
int spool_open_segment(const struct spool *spool, struct segment_id id);
/* Recycles or removes it. The caller has taken it off its own list. */
void spool_release(struct spool *spool, struct segment *segment);
/* Gives all recycled segments back to the file system. */
void spool_trim(struct spool *spool);
