/* The log: one handle's writes, as records in a series of segments. Pure code.
 *
 * A segment is a header and then records, each on a 64-byte boundary, up to an END record. Every
 * header's checksum is seeded with the segment's generation and the record's offset, so what a
 * recycled segment held before can never pass for a record. */
#pragma once

#include "common/base/run.h"
#include "common/format/stamp.h"

enum {
    LOG_VERSION = 1,
    LOG_ALIGN = 64,
    SEGMENT_HEADER_SIZE = LOG_ALIGN,
    SEGMENT_SMALLEST = 64 * 1024,
    SEGMENT_LARGEST = 16 * 1024 * 1024,
    RECORD_MAX_RUNS = 1024,
    /* Small enough to be summed and copied in one pass through the processor's cache. */
    RECORD_MAX_PAYLOAD = 256 * 1024,
};

/* A place in a log: the segment's sequence number, and an offset in it. Offset 0 stands for a
 * segment that may not exist yet. Positions compare as numbers. */
static inline uint64_t log_position(uint64_t sequence, int64_t offset)
{
    return sequence << 32 | (uint64_t)offset;
}

static inline uint64_t log_sequence(uint64_t position)
{
    return position >> 32;
}

static inline int64_t log_offset(uint64_t position)
{
    return (int64_t)(position & UINT32_MAX);
}

struct segment_id {
    uint64_t entry, slot, sequence;
};

struct segment_header {
    struct stamp stamp;
    struct segment_id id;
};

struct segment_name {
    char text[48];
};

uint64_t segment_generation(struct segment_id id);
struct segment_name segment_name(struct segment_id id);
bool segment_parse_name(const char *name, struct segment_id *id);
void segment_header_init(struct segment_header *header, struct segment_id id);
enum stamp_verdict segment_header_check(const struct segment_header *header);

/* Followed by `runs` runs of the file, and then by their bytes. With no runs it is the END. */
struct record {
    uint64_t head_sum; /* of the rest of this header and of the runs */
    uint32_t magic;
    uint32_t runs;
    uint64_t order; /* of two records of a file, the higher one wins */
    uint64_t payload_sum;
};

enum { RECORD_MAX_HEAD = sizeof(struct record) + RECORD_MAX_RUNS * sizeof(struct run) };

static inline const struct run *record_runs(const struct record *record)
{
    return (const struct run *)(record + 1);
}

static inline int64_t record_head_size(int64_t runs)
{
    return (int64_t)sizeof(struct record) + runs * (int64_t)sizeof(struct run);
}

static inline int64_t record_size(int64_t runs, int64_t payload)
{
    return (record_head_size(runs) + payload + LOG_ALIGN - 1) & -LOG_ALIGN;
}

/* Completes a header whose `runs` and `order` are set and whose runs follow it. */
void record_seal(struct record *record, const void *payload, int64_t size, uint64_t generation,
                 int64_t offset);
/* Checks the header and runs within `available` bytes. Returns the payload's size, or -1. */
int64_t record_check_head(const struct record *record, int64_t available, uint64_t generation,
                          int64_t offset);
bool record_check_payload(const struct record *record, const void *payload, int64_t size);
