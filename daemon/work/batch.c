/* Reads the logs of a file in step, always taking the record with the lowest order, so that a batch
 * is a prefix of the file's history wherever it stops.
 *
 * Below its tail, a log holds only whole records. Anything else there is damage. With a bad payload
 * the header says which bytes are lost. With a bad header, or a missing or short segment, the
 * reader searches for the next record, and all that the log had pending is reported. */
#include "daemon/work/batch.h"

#include "common/base/sys.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

enum {
    BUFFER_SIZE = RECORD_MAX_HEAD + RECORD_MAX_PAYLOAD + 2 * LOG_ALIGN,
    SPARE_SOURCES = 256,
    /* Shorter pieces may interleave with those of records to come, so a batch grows past `enough`
     * to take them, up to this many times. */
    FINE_LENGTH = RECORD_MAX_PAYLOAD / 2,
    FINE_GROWTH = 16,
    /* So the pieces take no more memory than a window. */
    WINDOW_BYTES_A_PIECE = 64,
};

_Static_assert(WINDOW_BYTES_A_MOUNT / 64 / WINDOW_BYTES_A_PIECE >= RECORD_MAX_RUNS,
               "with the most threads, a batch still has room for any record");

struct reader {
    struct segment_id id;
    uint64_t *position, first, tail;
    int fd; /* of segment id.sequence, or -1 */
    uint32_t source;
    bool peeked; /* `next` holds the bytes at the position */
    bool ready;  /* and they begin a verified header with `payload` bytes */
    int64_t payload;
    struct {
        struct record record;
        struct run first;
    } next;
};

struct scan {
    struct batch *batch;
    const struct batch_request *request;
    struct progress *progress;
    struct error *error;
    size_t source_room, piece_room;
    struct cessions cessions;
    uint32_t ceded; /* how many of them the records taken have passed */
};

static int fail_to_read(struct scan *scan, const struct reader *reader)
{
    return error_system(scan->error, "cannot read the log %s", segment_name(reader->id).text);
}

static void lose_unknown(struct scan *scan, const struct reader *reader)
{
    if (scan->request->tails_are_lost)
        return;
    const struct slot *slot = &scan->request->board->slot[reader->id.slot];
    struct range bounds = {slot->low, slot->high};
    if (bounds.start < 0 || bounds.end <= bounds.start)
        bounds = (struct range){0, INT64_MAX};
    progress_add_lost(scan->progress, bounds);
}

static void leave_segment(struct reader *reader)
{
    *reader->position = MIN(log_position(log_sequence(*reader->position) + 1, 0), reader->tail);
    reader->fd = -1;
    reader->peeked = false;
}

static int enter_segment(struct scan *scan, struct reader *reader)
{
    struct batch *batch = scan->batch;
    reader->id.sequence = log_sequence(*reader->position);
    reader->fd = openat(scan->request->logs, segment_name(reader->id).text,
                        O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    if (reader->fd < 0) {
        if (errno != ENOENT && errno != ELOOP)
            return fail_to_read(scan, reader);
        lose_unknown(scan, reader);
        leave_segment(reader);
        return 0;
    }
    reader->source = (uint32_t)batch->source_count;
    batch->sources[batch->source_count++] = reader->fd;
    /* Records vouch for themselves, so a damaged header loses nothing. */
    struct segment_header header = {0};
    if (sys_read_at(reader->fd, &header, sizeof header, 0) < 0)
        return fail_to_read(scan, reader);
    if (segment_header_check(&header) == STAMP_UNKNOWN_VERSION && !scan->request->force)
        return error_set(scan->error, EPROTONOSUPPORT, "the log %s has the unknown version %u",
                         segment_name(reader->id).text, header.stamp.version);
    if (log_offset(*reader->position) < SEGMENT_HEADER_SIZE)
        *reader->position = log_position(reader->id.sequence, SEGMENT_HEADER_SIZE);
    return 0;
}

/* Moves past damage to the next record of this segment, or else to the next segment. */
static int skip_damage(struct scan *scan, struct reader *reader)
{
    lose_unknown(scan, reader);
    reader->peeked = false;
    char *buffer = scan->batch->buffer;
    uint64_t generation = segment_generation(reader->id);
    for (int64_t from = log_offset(*reader->position) + LOG_ALIGN; from < SEGMENT_LARGEST;
         from += RECORD_MAX_PAYLOAD) {
        ssize_t got = sys_read_at(reader->fd, buffer, BUFFER_SIZE, from);
        if (got < 0)
            return fail_to_read(scan, reader);
        for (int64_t at = 0; at < MIN(got, RECORD_MAX_PAYLOAD); at += LOG_ALIGN) {
            if (record_check_head((void *)(buffer + at), got - at, generation, from + at) < 0)
                continue;
            *reader->position = MIN(log_position(reader->id.sequence, from + at), reader->tail);
            return 0;
        }
        if (got <= RECORD_MAX_PAYLOAD)
            break;
    }
    leave_segment(reader);
    return 0;
}

/* Sets `payload` from the header at the position, to -1 if there is none. */
static int read_head(struct scan *scan, struct reader *reader)
{
    int64_t offset = log_offset(*reader->position);
    const struct record *head = &reader->next.record;
    ssize_t got = sizeof reader->next;
    if (!reader->peeked)
        got = read_ahead_at(scan->batch->ahead, reader->fd, &reader->next, sizeof reader->next,
                            offset);
    if (got == sizeof reader->next && head->runs > 1 && head->runs <= RECORD_MAX_RUNS) {
        got = sys_read_at(reader->fd, scan->batch->buffer, (size_t)record_head_size(head->runs),
                          offset);
        head = (const void *)scan->batch->buffer;
    }
    if (got < 0)
        return fail_to_read(scan, reader);
    reader->payload = record_check_head(head, got, segment_generation(reader->id), offset);
    return 0;
}

/* Gets the reader ready, or to its tail. Returns 1 if it needs a descriptor too many for that. */
static int advance(struct scan *scan, struct reader *reader)
{
    while (!reader->ready && *reader->position < reader->tail) {
        int result = 0;
        if (reader->fd < 0 && scan->batch->source_count == scan->source_room)
            return 1;
        if (reader->fd < 0)
            result = enter_segment(scan, reader);
        else if (read_head(scan, reader) < 0)
            result = -1;
        else if (reader->payload < 0)
            result = skip_damage(scan, reader);
        else if (reader->next.record.runs == 0)
            leave_segment(reader);
        else
            reader->ready = true;
        if (result < 0)
            return -1;
    }
    return 0;
}

/* Adds `run` to the last piece, which ends with the run before it in the same record, if it fits.
 */
static bool bundle(struct batch *batch, const struct run *run)
{
    struct piece *last = &batch->pieces[batch->count - 1];
    struct run both =
        run_of_range(MIN(last->run.start, run->start), MAX(run_end(&last->run), run_end(run)));
    if (!run_is_compact(&both, batch->window_size))
        return false;
    last->run = both;
    last->runs++;
    return true;
}

static uint64_t sum_by_windows(const struct batch *batch, const struct run *run, const char *bytes)
{
    uint64_t sum = 0;
    for (int64_t from = 0, to; from < run_bytes(run); from = to) {
        struct range window =
            window_bounds(run_offset_of(run, from), batch->domain_size, batch->window_size);
        to = run_bytes_below(run, window.end);
        sum += part_sum(bytes + from, from, to);
    }
    return sum;
}

/* Sums the pieces from `first` on. Their record is in the buffer, and lies at `place` in the log.
 */
static void sum_pieces(struct batch *batch, size_t first, struct range place)
{
    const struct record *record = (const void *)batch->buffer;
    for (size_t i = first; i < batch->count; i++) {
        struct piece *piece = &batch->pieces[i];
        const char *runs = batch->buffer + (piece->list - place.start);
        const char *bytes = batch->buffer + (piece->offset - place.start);
        int64_t end = i + 1 < batch->count ? piece[1].offset : place.end;
        if (!run_is_compact(&piece->run, batch->window_size))
            piece->sum = sum_by_windows(batch, &piece->run, bytes);
        else if (record->runs == 1)
            piece->sum = record->payload_sum;
        else
            piece->sum = compact_sum(piece, runs, bytes, end - piece->offset);
    }
}

/* Verifies the record and adds its pieces. The same read brings the start of the next one. */
static int take_verified(struct scan *scan, struct reader *reader)
{
    struct batch *batch = scan->batch;
    const struct record *record = (const void *)batch->buffer;
    uint32_t runs = reader->next.record.runs;
    int64_t offset = log_offset(*reader->position), head = record_head_size(runs);
    int64_t size = record_size(runs, reader->payload);
    ssize_t got = sys_read_at(reader->fd, batch->buffer, (size_t)size + LOG_ALIGN, offset);
    if (got < 0)
        return fail_to_read(scan, reader);
    reader->ready = false;
    if (record_check_head(record, got, segment_generation(reader->id), offset) != reader->payload ||
        record->runs != runs)
        return skip_damage(scan, reader);

    size_t first = batch->count;
    bool intact = got >= head + reader->payload &&
                  record_check_payload(record, batch->buffer + head, reader->payload);
    for (uint32_t i = 0, at = (uint32_t)(offset + head); i < runs; i++) {
        const struct run *run = &record_runs(record)[i];
        uint32_t list = (uint32_t)(offset + ((const char *)run - batch->buffer));
        if (!intact)
            progress_add_lost(scan->progress, (struct range){run->start, run_end(run)});
        else if (i == 0 || !bundle(batch, run))
            batch->pieces[batch->count++] = (struct piece){*run, reader->source, at, list, 1, 0};
        at += (uint32_t)run_bytes(run);
    }
    sum_pieces(batch, first, (struct range){offset, offset + head + reader->payload});
    batch->bytes += reader->payload;
    *reader->position += (uint64_t)size;
    reader->peeked = got == size + LOG_ALIGN;
    memcpy(&reader->next, batch->buffer + size, sizeof reader->next);
    return 0;
}

/* A record of one compact run needs no sum but its own, so its payload can wait for the sweep. */
static int take(struct scan *scan, struct reader *reader)
{
    const struct record *record = &reader->next.record;
    const struct run *run = &reader->next.first;
    if (scan->request->verify_first || record->runs > 1 ||
        !run_is_compact(run, scan->batch->window_size))
        return take_verified(scan, reader);
    uint32_t at = (uint32_t)(log_offset(*reader->position) + record_head_size(1));
    scan->batch->pieces[scan->batch->count++] =
        (struct piece){*run, reader->source, at, 0, 1, record->payload_sum};
    scan->batch->bytes += reader->payload;
    *reader->position += (uint64_t)record_size(1, reader->payload);
    reader->ready = reader->peeked = false;
    return 0;
}

static bool is_full(const struct scan *scan, const struct reader *next)
{
    const struct batch *batch = scan->batch;
    int growth = next->next.first.length < FINE_LENGTH ? FINE_GROWTH : 1;
    return batch->count + next->next.record.runs > scan->piece_room ||
           batch->bytes >= scan->request->enough * growth;
}

/* Adds those that concern no record from `order` on. */
static void add_cessions(struct scan *scan, uint64_t order)
{
    struct batch *batch = scan->batch;
    const struct cession *all = scan->cessions.all;
    for (; scan->ceded < scan->cessions.count && all[scan->ceded].order < order; scan->ceded++) {
        struct range range = all[scan->ceded].range;
        if (batch->count > 0)
            batch->pieces[batch->count++] =
                (struct piece){.run = run_of_range(range.start, range.end)};
    }
}

static int load_cessions(struct scan *scan)
{
    const struct batch_request *request = scan->request;
    if (request->store >= 0 &&
        cessions_read(request->store, ENTRY_MAX_CESSIONS, &scan->cessions) < 0)
        return error_system(scan->error, "cannot read the entry");
    if (scan->cessions.unreadable && !request->force)
        return error_set(scan->error, EPROTONOSUPPORT,
                         "its record of what other nodes have overwritten cannot be read");
    return 0;
}

static int merge(struct scan *scan, struct reader *readers, size_t count)
{
    for (;;) {
        struct reader *oldest = NULL;
        for (struct reader *reader = readers; reader < readers + count; reader++) {
            int result = reader->ready ? 0 : advance(scan, reader);
            if (result)
                return MIN(result, 0);
            if (reader->ready && (!oldest || reader->next.record.order < oldest->next.record.order))
                oldest = reader;
        }
        scan->batch->complete = !oldest || oldest->next.record.order > scan->request->limit;
        if (scan->batch->complete || is_full(scan, oldest))
            return 0;
        add_cessions(scan, oldest->next.record.order);
        if (take(scan, oldest) < 0)
            return -1;
    }
}

struct progress *progress_copy(const struct progress *progress, uint64_t slots)
{
    slots = MAX(slots, progress->slots);
    struct progress *copy = calloc(1, progress_size(slots));
    if (copy) {
        memcpy(copy, progress, progress_size(progress->slots));
        copy->slots = slots;
    }
    return copy;
}

int batch_collect(struct batch *batch, const struct batch_request *request,
                  struct progress *progress, struct error *error)
{
    struct scan scan = {.batch = batch,
                        .request = request,
                        .progress = progress,
                        .error = error,
                        .source_room = 2 * progress->slots + SPARE_SOURCES,
                        .piece_room = (size_t)request->window_size / WINDOW_BYTES_A_PIECE};
    *batch = (struct batch){
        .pieces = malloc((scan.piece_room + ENTRY_MAX_CESSIONS) * sizeof *batch->pieces),
        .sources = malloc(scan.source_room * sizeof *batch->sources),
        .buffer = calloc(1, BUFFER_SIZE),
        .ahead = malloc(sizeof *batch->ahead),
        .span = {INT64_MAX, 0},
        .domain_size = request->domain_size,
        .window_size = request->window_size,
    };
    struct reader *readers = calloc(progress->slots + 1, sizeof *readers);
    if (!batch->pieces || !batch->sources || !batch->buffer || !batch->ahead || !readers) {
        free(readers);
        return error_set(error, ENOMEM, "out of memory");
    }
    memset(batch->ahead->slot, 0, sizeof batch->ahead->slot);
    size_t count = 0;
    for (uint64_t slot = 0; slot < progress->slots; slot++) {
        uint64_t tail = request->board->slot[slot].tail;
        if (progress->position[slot] < tail)
            readers[count++] = (struct reader){.id = {request->entry, slot, 0},
                                               .position = &progress->position[slot],
                                               .first = progress->position[slot],
                                               .tail = tail,
                                               .fd = -1};
    }
    int result = load_cessions(&scan) < 0 ? -1 : merge(&scan, readers, count);
    add_cessions(&scan, UINT64_MAX);
    progress->drained_bytes += batch->bytes;
    for (size_t i = 0; i < count; i++)
        batch->moved |= *readers[i].position != readers[i].first;
    free(readers);
    return result;
}

void batch_free(struct batch *batch)
{
    while (batch->source_count > 0)
        sys_close(&batch->sources[--batch->source_count]);
    free(batch->pieces);
    free(batch->sources);
    free(batch->buffer);
    free(batch->ahead);
    free(batch->by_start);
    free(batch->active);
    *batch = (struct batch){0};
}
