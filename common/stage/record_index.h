/* Which records of a file's logs lie in a range. A search takes time for the length of the range
 * and the records near it, however many there are elsewhere. Pure code. */
#pragma once

#include "common/format/entry.h"

/* This bounds a rank's memory, at about 60 bytes a record. */
enum { RECORD_INDEX_MOST = 1 << 20 };

struct known_record {
    struct range bounds;
    uint64_t order, position;
    uint32_t size; /* of its head and its payload */
    uint16_t slot, runs;
    bool solid;    /* it is one piece, which fills its bounds */
    uint32_t next; /* the index's own */
};

/* Starts as all zeros. */
struct record_index {
    struct known_record *records;
    uint32_t *chains;
    uint32_t count, room;
    uint64_t classes;

    const struct known_record **found; /* by the last search, until the next change */
    uint32_t found_count;
};

/* In both, `drained` has a position for each slot, below which records count no longer. Positions
 * only rise. */

/* False if there is no room for it. */
bool record_index_add(struct record_index *index, struct known_record record,
                      const uint64_t *drained);
/* Finds those whose bounds overlap the range, oldest first. */
void record_index_search(struct record_index *index, struct range range, const uint64_t *drained);
void record_index_free(struct record_index *index);
