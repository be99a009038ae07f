/* The target has all that lies below the logs' drained positions, and any part of the rest. So the
 * reader takes those positions first, and paints every later record over what it then reads.
 *
 * The daemon moves the positions on the board one by one. A mix of old and new ones would have an
 * old record painted over a newer that is drained, so they count only if a progress record has the
 * same.
 *
 * Each record's head is read once, into an index, when a read first comes near its log. */
#include "common/stage/reader.h"

#include "common/stage/record_index.h"
#include "common/stage/segments.h"

#include <stdlib.h>
#include <string.h>

enum {
    BUFFER_SIZE = RECORD_MAX_HEAD + RECORD_MAX_PAYLOAD,
    /* After a record that is shorter than a page, more of the kind are likely to follow. */
    SHORT_RECORD = 4096,
    READ_AHEAD = 64 * 1024,
};

struct reader {
    const struct board *board;
    struct segments segments;
    struct record_index index;
    uint32_t slots;
    uint64_t drained[ENTRY_MAX_SLOTS];
    bool in_step; /* `drained` is known to be a point in the drain */
    uint64_t indexed[ENTRY_MAX_SLOTS];
    uint64_t buffered; /* the order of the verified record in the buffer, or 0 */
    _Alignas(struct record) char buffer[BUFFER_SIZE];
    _Alignas(struct record) char head[RECORD_MAX_HEAD];
};

struct reader *reader_new(const struct link *link)
{
    struct reader *reader = calloc(1, sizeof *reader);
    if (!reader)
        return NULL;
    reader->board = link->board;
    reader->in_step = true;
    segments_init(&reader->segments, link);
    return reader;
}

void reader_rest(struct reader *reader)
{
    segments_close(&reader->segments);
}

void reader_free(struct reader *reader)
{
    if (!reader)
        return;
    reader_rest(reader);
    record_index_free(&reader->index);
    free(reader);
}

static bool take_positions(struct reader *reader)
{
    reader->slots = board_slots(reader->board);
    for (uint32_t i = 0; i < reader->slots; i++) {
        uint64_t drained = reader->board->slot[i].drained;
        reader->in_step &= drained == reader->drained[i];
        reader->drained[i] = drained;
    }
    if (!reader->in_step)
        reader->in_step = segments_have_progress(&reader->segments, reader->drained, reader->slots);
    return reader->in_step;
}

bool reader_was_overtaken(const struct reader *reader)
{
    bool overtaken = !reader->in_step;
    for (uint32_t i = 0; i < reader->slots; i++)
        overtaken |= reader->board->slot[i].drained != reader->drained[i];
    return overtaken;
}

static struct known_record describe(const struct record *record, int64_t payload, uint32_t slot,
                                    uint64_t position)
{
    struct range bounds = {INT64_MAX, 0};
    for (uint32_t i = 0; i < record->runs; i++) {
        bounds.start = MIN(bounds.start, record_runs(record)[i].start);
        bounds.end = MAX(bounds.end, run_end(&record_runs(record)[i]));
    }
    return (struct known_record){.bounds = bounds,
                                 .order = record->order,
                                 .position = position,
                                 .size = (uint32_t)(record_head_size(record->runs) + payload),
                                 .slot = (uint16_t)slot,
                                 .runs = (uint16_t)record->runs,
                                 .solid = record->runs == 1 && record_runs(record)->count == 1};
}

/* Indexes the records whose heads one read of `*size` bytes brings, and sets the next one's size.
 */
static bool index_some(struct reader *reader, uint32_t slot, uint64_t tail, size_t *size)
{
    uint64_t *position = &reader->indexed[slot];
    *position = MAX(*position, log_position(log_sequence(*position), SEGMENT_HEADER_SIZE));
    reader->buffered = 0;
    ssize_t got = segments_read(&reader->segments, slot, *position,
                                &(struct iovec){reader->buffer, *size}, 1);
    for (int64_t at = 0; at == 0 || (at < got && *position < tail);) {
        const struct record *record = (const void *)(reader->buffer + at);
        int64_t payload = segments_check_head(&reader->segments, slot, *position, record, got - at);
        if (payload < 0) {
            bool may_be_cut = at > 0 || *size < READ_AHEAD;
            *size = READ_AHEAD;
            return may_be_cut;
        }
        if (record->runs == 0) {
            *position = log_position(log_sequence(*position) + 1, 0);
            return true;
        }
        if (!record_index_add(&reader->index, describe(record, payload, slot, *position),
                              reader->drained))
            return false;
        int64_t length = record_size(record->runs, payload);
        *size =
            length < SHORT_RECORD && tail - *position > SHORT_RECORD ? READ_AHEAD : SHORT_RECORD;
        *position += (uint64_t)length;
        at += length;
    }
    return true;
}

static bool index_log(struct reader *reader, uint32_t slot, struct range range)
{
    const struct slot *log = &reader->board->slot[slot];
    uint64_t tail = log->tail;
    /* The bounds forget what has drained, but a drain since the positions were taken must not
     * count. */
    if ((log->high <= range.start || log->low >= range.end) &&
        log->drained == reader->drained[slot])
        return true;
    reader->indexed[slot] = MAX(reader->indexed[slot], reader->drained[slot]);
    for (size_t size = SHORT_RECORD; reader->indexed[slot] < tail;)
        if (!index_some(reader, slot, tail, &size))
            return false;
    return true;
}

/* Reads and verifies the record's head, and its payload unless that is NULL. */
static bool load(struct reader *reader, const struct known_record *known, void *head, void *payload)
{
    int64_t head_size = record_head_size(known->runs), size = payload ? known->size - head_size : 0;
    struct iovec parts[] = {{head, (size_t)head_size}, {payload, (size_t)size}};
    struct segments *segments = &reader->segments;
    return segments_read(segments, known->slot, known->position, parts, 2) == head_size + size &&
           segments_check_head(segments, known->slot, known->position, head, head_size) >= 0 &&
           (!payload || record_check_payload(head, payload, size));
}

/* Returns how many wanted bytes the record has, or -1. */
static int64_t take_wanted(struct reader *reader, const struct known_record *known,
                           struct wanted *wanted)
{
    struct run whole = run_of_range(known->bounds.start, known->bounds.end);
    if (known->solid)
        return wanted_remove(wanted, &whole);
    const struct record *record = (const void *)reader->head;
    if (!load(reader, known, reader->head, NULL))
        return -1;
    int64_t taken = 0;
    for (uint32_t i = 0; i < record->runs; i++)
        taken += wanted_remove(wanted, &record_runs(record)[i]);
    return taken;
}

bool reader_plan(struct reader *reader, struct wanted *wanted)
{
    struct record_index *index = &reader->index;
    /* Before the positions, since cessions are forgotten once their records have drained. */
    bool may_be_void = segments_may_be_void(&reader->segments, wanted->range);
    if (!take_positions(reader) || may_be_void)
        return false;
    for (uint32_t slot = 0; slot < reader->slots; slot++)
        if (!index_log(reader, slot, wanted->range))
            return false;
    record_index_search(index, wanted->range, reader->drained);
    for (uint32_t i = index->found_count; i-- > 0;) {
        int64_t taken = wanted->count ? take_wanted(reader, index->found[i], wanted) : 0;
        if (taken < 0)
            return false;
        if (taken == 0)
            index->found[i] = NULL;
    }
    return true;
}

static bool paint(struct reader *reader, const struct known_record *known, struct range range,
                  char *bytes)
{
    if (known->solid && known->bounds.start >= range.start && known->bounds.end <= range.end)
        return load(reader, known, reader->head, bytes + (known->bounds.start - range.start));
    const struct record *record = (const void *)reader->buffer;
    char *payload = reader->buffer + record_head_size(known->runs);
    bool verified =
        reader->buffered == known->order || load(reader, known, reader->buffer, payload);
    reader->buffered = verified ? known->order : 0;
    if (!verified)
        return false;
    for (uint32_t i = 0; i < record->runs; i++) {
        struct run_walk walk = run_walk(&record_runs(record)[i], range.start, range.end);
        for (struct run_part part; run_walk_next(&walk, &part);)
            memcpy(bytes + (part.offset - range.start), payload + part.index, (size_t)part.length);
        payload += run_bytes(walk.run);
    }
    return true;
}

bool reader_paint(struct reader *reader, struct range range, char *bytes)
{
    for (uint32_t i = 0; i < reader->index.found_count; i++)
        if (reader->index.found[i] && !paint(reader, reader->index.found[i], range, bytes))
            return false;
    return true;
}
