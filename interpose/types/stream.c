#include "interpose/types/stream.h"

#include <stdlib.h>
#include <string.h>

enum { MOST_RUNS_SUMMED = 64 };

struct footprint footprint_of_range(struct range range)
{
    struct footprint footprint = {.bounds = range, .bytes = range.end - range.start, .pieces = 1};
    if (footprint.bytes > 0)
        span_set_add(&footprint.spans, run_of_range(range.start, range.end), 0);
    return footprint;
}

bool stream_start(struct stream *stream, const struct layout *view, int64_t displacement,
                  int64_t index, int64_t bytes)
{
    stream->left = bytes;
    stream->dense = stream->gathered = NULL;
    if (bytes == 0)
        return true;
    int64_t reach;
    if (__builtin_add_overflow(index, bytes, &reach) ||
        __builtin_mul_overflow((reach - 1) / layout_size(view), llabs(layout_extent(view)),
                               &reach) ||
        __builtin_add_overflow(reach, MAX(llabs(layout_low(view)), llabs(layout_high(view))),
                               &reach) ||
        __builtin_add_overflow(reach, displacement, &reach))
        return false;
    layout_seek(&stream->file, view, displacement, index);
    return true;
}

void stream_set_memory(struct stream *stream, const struct layout *memory, const void *buffer)
{
    if (stream->left == 0)
        return;
    if (layout_is_dense(memory) || (stream->left == layout_high(memory) - layout_low(memory) &&
                                    stream->left == layout_size(memory) && layout_ascends(memory)))
        stream->dense = (const char *)((intptr_t)buffer + layout_low(memory));
    else
        layout_seek(&stream->memory, memory, (intptr_t)buffer, 0);
}

/* Pieces that descend or overlap, which MPI forbids in a view but does not check, come singly. */
static struct run next_file_run(struct layout_cursor *cursor, int64_t limit)
{
    struct run run = layout_next(cursor, limit);
    if (run.count == 1 || run.stride >= run.length)
        return run;
    layout_seek(cursor, cursor->layout, cursor->origin,
                cursor->index - run_bytes(&run) + run.length);
    return run_of_range(run.start, run.start + run.length);
}

bool stream_footprint(const struct stream *stream, struct footprint *footprint)
{
    footprint->spans.count = 0;
    footprint->bytes = stream->left;
    footprint->pieces = 0;
    footprint->bounds = (struct range){stream->left ? INT64_MAX : 0, 0};
    if (stream->left == 0)
        return true;
    struct layout_cursor cursor = stream->file;
    bool ascends = layout_ascends(cursor.layout);
    for (int64_t left = stream->left, runs = 0; left > 0; runs++) {
        struct run run = next_file_run(&cursor, left);
        if (run.start < 0)
            return false;
        left -= run_bytes(&run);
        footprint->pieces += run.count;
        if (left > 0 && ascends && runs == MOST_RUNS_SUMMED) {
            int64_t last = layout_offset_of(cursor.layout, cursor.index + left - 1);
            run = run_of_range(run.start, cursor.origin + last + 1);
            footprint->pieces += left / ((stream->left - left) / footprint->pieces);
            left = 0;
        }
        span_set_add(&footprint->spans, run, 0);
        footprint->bounds.start = MIN(footprint->bounds.start, run.start);
        footprint->bounds.end = MAX(footprint->bounds.end, run_end(&run));
    }
    return true;
}

bool stream_next(struct stream *stream, struct parcel *parcel)
{
    int64_t limit = stream->dense ? stream->left : MIN(stream->left, STREAM_GATHER_SIZE), bytes = 0;
    *parcel = (struct parcel){stream->runs, 0, stream->dense};
    while (bytes < limit && parcel->count < STREAM_MAX_RUNS) {
        struct run run = next_file_run(&stream->file, limit - bytes);
        stream->runs[parcel->count++] = run;
        bytes += run_bytes(&run);
    }
    if (bytes == 0)
        return false;
    stream->left -= bytes;
    if (stream->dense) {
        stream->dense += bytes;
    } else {
        layout_gather(&stream->memory, stream->gathered, bytes);
        parcel->bytes = stream->gathered;
    }
    return true;
}

static bool is_zeros(const char *bytes, int64_t size)
{
    return size == 0 || (!*bytes && memcmp(bytes, bytes + 1, (size_t)size - 1) == 0);
}

bool stream_is_zeros(const struct stream *stream)
{
    if (stream->dense || stream->left == 0)
        return is_zeros(stream->dense, stream->left);
    char gathered[4096];
    struct layout_cursor memory = stream->memory;
    for (int64_t left = stream->left, size; left > 0; left -= size) {
        size = MIN(left, (int64_t)sizeof gathered);
        layout_gather(&memory, gathered, size);
        if (!is_zeros(gathered, size))
            return false;
    }
    return true;
}

struct stream_window stream_window(const struct stream *stream, int64_t width)
{
    const struct layout_cursor *file = &stream->file;
    int64_t first = layout_offset_of(file->layout, file->index);
    int64_t last = layout_offset_of(file->layout, file->index + stream->left - 1);
    int64_t bytes = stream->left;
    if (last - first >= width) {
        bytes = layout_bytes_below(file->layout, first + width) - file->index;
        last = layout_offset_of(file->layout, file->index + bytes - 1);
    }
    return (struct stream_window){{file->origin + first, file->origin + last + 1}, bytes};
}

static void copy_piece(struct stream *stream, char *piece, int64_t length, enum stream_way way)
{
    if (stream->dense && way == TO_IMAGE)
        memcpy(piece, stream->dense, (size_t)length);
    else if (stream->dense)
        memcpy((char *)stream->dense, piece, (size_t)length);
    else if (way == TO_IMAGE)
        layout_gather(&stream->memory, piece, length);
    else
        layout_scatter(&stream->memory, piece, length);
    if (stream->dense)
        stream->dense += length;
}

void stream_copy(struct stream *stream, struct stream_window window, char *image,
                 enum stream_way way)
{
    for (int64_t left = window.bytes; left > 0;) {
        struct run run = layout_next(&stream->file, left);
        for (int64_t i = 0; i < run.count; i++)
            copy_piece(stream, image + (run.start + i * run.stride - window.range.start),
                       run.length, way);
        left -= run_bytes(&run);
    }
    stream->left -= window.bytes;
}

void stream_skip(struct stream *stream, int64_t bytes)
{
    struct layout_cursor *file = &stream->file;
    stream->dense += bytes;
    stream->left -= bytes;
    if (stream->left > 0)
        layout_seek(file, file->layout, file->origin, file->index + bytes);
}

bool footprint_is_fine(const struct footprint *footprint)
{
    return footprint->pieces > 1 && footprint->bytes / footprint->pieces < STREAM_FINE_PIECE;
}

int64_t view_piece(const struct layout *view)
{
    struct stream stream;
    struct footprint footprint;
    bool known = view && !layout_is_dense(view) && layout_ascends(view) &&
                 stream_start(&stream, view, -layout_low(view), 0, MAX(layout_size(view), MIB)) &&
                 stream_footprint(&stream, &footprint) && footprint.pieces > 1;
    return known ? footprint.bytes / footprint.pieces : INT64_MAX;
}

int64_t parcel_bytes(const struct parcel *parcel)
{
    int64_t bytes = 0;
    for (int i = 0; i < parcel->count; i++)
        bytes += run_bytes(&parcel->runs[i]);
    return bytes;
}

struct range parcel_bounds(const struct parcel *parcel)
{
    struct range bounds = {INT64_MAX, 0};
    for (int i = 0; i < parcel->count; i++) {
        bounds.start = MIN(bounds.start, parcel->runs[i].start);
        bounds.end = MAX(bounds.end, run_end(&parcel->runs[i]));
    }
    return bounds;
}
