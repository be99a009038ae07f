/* A record is written whole, and only then published by moving the tail. So a rank may die at any
 * point, and the daemon never reads half a record.
 *
 * Small records are copied into a mapping of the segment, which saves a system call each. Large
 * ones go through pwrite, which saves the page faults. */
#include "common/stage/writer.h"

#include "common/base/filesystem.h"
#include "common/base/sys.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>

enum {
    LARGEST_MAPPED = 64 * 1024,
    SMALLEST_SPLIT = 4096, /* a shorter rest of a segment is left unused */
    MOST_RUNS = 256,       /* in one record, whose head is built on the stack */
    GROWTH = 4,
    REFUSAL_MS = 200,
};

struct head {
    struct record record;
    struct run runs[MOST_RUNS];
};

static _Atomic int64_t output_bytes;

int64_t writer_output_bytes(void)
{
    return output_bytes;
}

static char *mapping_of(struct writer *writer)
{
    if (writer->mapping || !writer->may_map)
        return writer->mapping;
    void *mapping =
        mmap(NULL, (size_t)writer->size, PROT_READ | PROT_WRITE, MAP_SHARED, writer->fd, 0);
    writer->may_map = mapping != MAP_FAILED;
    if (!writer->may_map)
        return NULL;
    madvise(mapping, (size_t)writer->size, MADV_DONTFORK);
    madvise(mapping, (size_t)writer->size, MADV_HUGEPAGE);
    return writer->mapping = mapping;
}

void writer_init(struct writer *writer, struct link *link)
{
    *writer = (struct writer){.link = link, .fd = -1};
}

void writer_close(struct writer *writer)
{
    if (writer->mapping)
        munmap(writer->mapping, (size_t)writer->size);
    writer->mapping = NULL;
    sys_close(&writer->fd);
}

static void publish(struct writer *writer, uint64_t tail, struct range bounds, int64_t bytes)
{
    struct slot *slot = writer->link->slot;
    if (slot->tail != slot->drained)
        bounds = (struct range){MIN(bounds.start, slot->low), MAX(bounds.end, slot->high)};
    atomic_store_explicit(&slot->low, bounds.start, memory_order_relaxed);
    atomic_store_explicit(&slot->high, bounds.end, memory_order_relaxed);
    atomic_store_explicit(&slot->staged_bytes, slot->staged_bytes + bytes, memory_order_relaxed);
    slot->tail = tail;
    link_ring(writer->link);
}

/* The segment's header goes with its first record. Written alone, it would put a small page in the
 * cache where a huge one could be, and each 4 KiB of that stretch would cost a fault. */
static int store(struct writer *writer, struct record *record, const char *payload, int64_t size,
                 int64_t offset)
{
    record->order = ++writer->link->board->order;
    record_seal(record, payload, size, writer->generation, offset);
    size_t lead = offset == SEGMENT_HEADER_SIZE ? sizeof writer->lead : 0;
    struct iovec parts[] = {{&writer->lead, lead},
                            {record, (size_t)record_head_size(record->runs)},
                            {(void *)payload, (size_t)size}};
    offset -= (int64_t)lead;
    char *mapping = size > LARGEST_MAPPED ? NULL : size > 0 ? mapping_of(writer) : writer->mapping;
    if (!mapping) {
        output_bytes += (int64_t)(lead + parts[1].iov_len) + size;
        return sys_write_parts_at(writer->fd, parts, COUNT_OF(parts), offset);
    }
    for (size_t i = 0; i < COUNT_OF(parts); offset += (int64_t)parts[i++].iov_len)
        memcpy(mapping + offset, parts[i].iov_base, parts[i].iov_len);
    return 0;
}

static int end_segment(struct writer *writer, struct error *error)
{
    uint64_t tail = writer->link->slot->tail;
    struct record end = {0};
    if (store(writer, &end, "", 0, log_offset(tail)) < 0)
        return error_system(error, "cannot write to the spool");
    writer_close(writer);
    publish(writer, log_position(log_sequence(tail) + 1, 0), (struct range){INT64_MAX, 0}, 0);
    return 0;
}

/* If this fails, the log just stays unended, as a dead rank's does. */
void writer_seal(struct writer *writer)
{
    struct error ignored;
    if (writer->fd >= 0 && log_offset(writer->link->slot->tail) > 0)
        (void)end_segment(writer, &ignored);
}

static int begin_segment(struct writer *writer, int64_t wanted, struct error *error)
{
    struct link *link = writer->link;
    struct segment_id id = {link->entry, link->number, log_sequence(link->slot->tail)};
    if (writer->refused_until_ms && now_ms() < writer->refused_until_ms)
        return error_set(error, writer->refusal, "%s", "");
    int64_t most = MIN(sys_limit(RLIMIT_FSIZE), SEGMENT_LARGEST) / LOG_ALIGN * LOG_ALIGN;
    if (most < SEGMENT_SMALLEST)
        return error_set(error, EFBIG, "`ulimit -f` leaves no room for a log");
    writer->size = MIN(MAX(writer->next_size, wanted + SMALLEST_SPLIT), most);
    writer->fd = link_segment(link, id.sequence, &writer->size, error);
    segment_header_init(&writer->lead.header, id);
    if (writer->fd >= 0 && (writer->size < SEGMENT_SMALLEST || writer->size > SEGMENT_LARGEST))
        error_set(error, EIO, "a log in the spool has the wrong size");
    else if (writer->fd >= 0)
        error->code = 0;
    if (error->code) {
        sys_close(&writer->fd);
        writer->refusal = error->code;
        writer->refused_until_ms =
            now_ms() + (error->code == ETIMEDOUT ? link->client.timeout_ms : REFUSAL_MS);
        return -1;
    }
    writer->refused_until_ms = 0;
    writer->usable = MIN(writer->size, most);
    writer->next_size = MIN(writer->size * GROWTH, most);
    writer->generation = segment_generation(id);
    /* A limited address space is the program's. */
    writer->may_map = filesystem_of(writer->fd)->safe_to_map && sys_limit(RLIMIT_AS) == INT64_MAX;
    writer->asked_ahead = false;
    return 0;
}

/* Takes runs for one record that fits in `room` bytes. Returns the size of their payload. */
static int64_t fill(struct head *head, struct unwritten *rest, int64_t room, struct range *bounds)
{
    int64_t size = 0;
    uint32_t count = 0;
    while (rest->count > 0 && count < COUNT_OF(head->runs)) {
        const struct run *run = rest->runs;
        int64_t space = MIN(room - record_head_size(count + 1), RECORD_MAX_PAYLOAD) - size;
        int64_t left = run_bytes(run) - rest->into;
        if (space < MIN(left, SMALLEST_SPLIT))
            break;
        struct run slice = rest->into == 0 && left <= space
                               ? *run
                               : run_slice(run, rest->into, rest->into + MIN(left, space));
        head->runs[count++] = slice;
        *bounds =
            (struct range){MIN(bounds->start, slice.start), MAX(bounds->end, run_end(&slice))};
        size += run_bytes(&slice);
        rest->into += run_bytes(&slice);
        if (run_bytes(&slice) == left) {
            rest->runs++;
            rest->count--;
            rest->into = 0;
        }
    }
    head->record.runs = count;
    rest->bytes += size;
    return size;
}

static int64_t bytes_left(const struct unwritten *rest)
{
    int64_t bytes = -rest->into;
    for (int i = 0; i < rest->count; i++)
        bytes += run_bytes(&rest->runs[i]);
    return bytes;
}

int writer_append(struct writer *writer, struct unwritten *rest, struct error *error)
{
    while (rest->count > 0) {
        if (writer->fd < 0 && begin_segment(writer, bytes_left(rest), error) < 0)
            return -1;
        uint64_t tail = writer->link->slot->tail;
        int64_t offset = MAX(log_offset(tail), SEGMENT_HEADER_SIZE);
        struct head head;
        struct range bounds = {INT64_MAX, 0};
        struct unwritten next = *rest;
        /* The END record always has room. */
        int64_t size = fill(&head, &next, writer->usable - offset - LOG_ALIGN, &bounds);
        if (size == 0) {
            if (end_segment(writer, error) < 0)
                return -1;
            continue;
        }
        if (store(writer, &head.record, rest->bytes, size, offset) < 0)
            return error_system(error, "cannot write to the spool");
        offset += record_size(head.record.runs, size);
        publish(writer, log_position(log_sequence(tail), offset), bounds, size);
        *rest = next;
        /* Only a log that has filled a segment is likely to need the next. */
        if (!writer->asked_ahead && offset > writer->usable / 2 && log_sequence(tail) > 0) {
            writer->asked_ahead = true;
            link_prefetch(writer->link, log_sequence(tail) + 1, writer->next_size);
        }
    }
    return 0;
}
