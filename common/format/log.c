#include "common/format/log.h"

#include "common/base/text.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#define SEGMENT_MAGIC MAGIC('S', 'P', 'W', 'S')
#define RECORD_MAGIC MAGIC('S', 'P', 'W', 'R')

uint64_t segment_generation(struct segment_id id)
{
    return checksum(&id, sizeof id, 0);
}

struct segment_name segment_name(struct segment_id id)
{
    struct segment_name name;
    text_format(name.text, sizeof name.text, "%016" PRIx64 ".%" PRIx64 ".%" PRIx64, id.entry,
                id.slot, id.sequence);
    return name;
}

bool segment_parse_name(const char *name, struct segment_id *id)
{
    return sscanf(name, "%16" SCNx64 ".%4" SCNx64 ".%8" SCNx64, &id->entry, &id->slot,
                  &id->sequence) == 3 &&
           strcmp(name, segment_name(*id).text) == 0;
}

void segment_header_init(struct segment_header *header, struct segment_id id)
{
    header->id = id;
    stamp_seal(&header->stamp, sizeof *header, SEGMENT_MAGIC, LOG_VERSION);
}

enum stamp_verdict segment_header_check(const struct segment_header *header)
{
    return stamp_check(&header->stamp, sizeof *header, SEGMENT_MAGIC, LOG_VERSION);
}

static uint64_t head_sum(const struct record *record, uint64_t generation, int64_t offset)
{
    size_t size = (size_t)record_head_size(record->runs) - sizeof record->head_sum;
    return checksum((const char *)record + sizeof record->head_sum, size,
                    generation + (uint64_t)offset);
}

/* The payload's sum has no seed, which is faster. The head's sum binds it to its place. */
void record_seal(struct record *record, const void *payload, int64_t size, uint64_t generation,
                 int64_t offset)
{
    record->magic = RECORD_MAGIC;
    record->payload_sum = checksum(payload, (size_t)size, 0);
    record->head_sum = head_sum(record, generation, offset);
}

int64_t record_check_head(const struct record *record, int64_t available, uint64_t generation,
                          int64_t offset)
{
    if (available < record_head_size(0) || record->magic != RECORD_MAGIC ||
        record->runs > RECORD_MAX_RUNS || available < record_head_size(record->runs) ||
        record->head_sum != head_sum(record, generation, offset))
        return -1;
    int64_t payload = 0;
    for (uint32_t i = 0; i < record->runs; i++) {
        const struct run *run = &record_runs(record)[i];
        if (!run_fits_file(run) || run_bytes(run) > RECORD_MAX_PAYLOAD - payload)
            return -1;
        payload += run_bytes(run);
    }
    return payload;
}

bool record_check_payload(const struct record *record, const void *payload, int64_t size)
{
    return record->payload_sum == checksum(payload, (size_t)size, 0);
}
