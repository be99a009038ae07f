/* Reads a file's part of the spool by name, with no help from the daemon. A segment may be removed
 * or used again at any moment, so only a checksum says that bytes are the expected ones. */
#pragma once

#include "common/format/log.h"
#include "common/stage/link.h"

#include <sys/uio.h>

enum { SEGMENTS_OPEN = 4 };

struct segments {
    const struct link *link;
    struct open_segment {
        struct segment_id id;
        int fd; /* or -1 */
    } open[SEGMENTS_OPEN];
};

void segments_init(struct segments *segments, const struct link *link);
/* A descriptor would keep a freed segment's room, so call this after each series of reads. They may
 * go on afterwards. */
void segments_close(struct segments *segments);

/* Reads at a position of a slot's log. Returns the number of bytes, or -1. */
ssize_t segments_read(struct segments *segments, uint32_t slot, uint64_t position,
                      const struct iovec *parts, int count);
/* As record_check_head, for a record that was read there. */
int64_t segments_check_head(const struct segments *segments, uint32_t slot, uint64_t position,
                            const struct record *record, int64_t available);
/* Whether one of the entry's two latest progress records has these positions. */
bool segments_have_progress(const struct segments *segments, const uint64_t *positions,
                            uint32_t slots);
/* Whether the node may have ceded some of the range since it last had nothing pending. */
bool segments_may_be_void(const struct segments *segments, struct range range);
