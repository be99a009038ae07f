/* A cession: a range that this node has given to another, whose log has newer bytes for all of it.
 * What the node's own records up to `order` hold there is never written, nor read.
 *
 * Cessions lie in a table in the entry. It fills from the start, and again whenever all has
 * drained. An old one does no harm, since it speaks only of records that have drained. */
#pragma once

#include "common/format/entry.h"

enum {
    CESSION_VERSION = 1,
    ENTRY_CESSIONS_AT = ENTRY_PROGRESS_AT + ENTRY_PROGRESS_COPIES * ENTRY_PROGRESS_ROOM,
    ENTRY_MAX_CESSIONS = 320,
};

/* Its size divides a sector's, so a loss of power tears none. */
struct cession {
    struct stamp stamp;
    struct range range;
    uint64_t order;
    uint64_t reserved[3];
};

struct cessions {
    uint32_t count;
    bool unreadable; /* some could not be read, and are left out */
    struct cession all[ENTRY_MAX_CESSIONS];
};

/* `fd` is the entry's. These return 0, or -1 with errno set. */
int cession_write(int fd, uint32_t index, struct range range, uint64_t order);
/* Reads the first `most` places. The result is sorted by order. */
int cessions_read(int fd, uint32_t most, struct cessions *cessions);
