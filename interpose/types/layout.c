/* Walks layouts. */
#include "interpose/types/layout.h"

#include "interpose/types/layout_parts.h"

#include <stdlib.h>
#include <string.h>

void layout_shape_release(struct layout_shape *shape)
{
    if (!shape || atomic_fetch_sub_explicit(&shape->references, 1, memory_order_acq_rel) != 1)
        return;
    for (size_t i = 0; i < shape->count; i++)
        layout_shape_release(shape->parts[i].shape);
    free(shape);
}

struct layout *layout_retain(struct layout *layout)
{
    if (!layout->permanent)
        atomic_fetch_add_explicit(&layout->references, 1, memory_order_relaxed);
    return layout;
}

void layout_release(struct layout *layout)
{
    if (!layout || layout->permanent ||
        atomic_fetch_sub_explicit(&layout->references, 1, memory_order_acq_rel) != 1)
        return;
    layout_shape_release(layout->piece.shape);
    free(layout);
}

int64_t layout_size(const struct layout *layout)
{
    return layout->size;
}

int64_t layout_extent(const struct layout *layout)
{
    return layout->extent;
}

int64_t layout_low(const struct layout *layout)
{
    return layout->low;
}

int64_t layout_high(const struct layout *layout)
{
    return layout->high;
}

bool layout_is_dense(const struct layout *layout)
{
    return layout->dense;
}

bool layout_ascends(const struct layout *layout)
{
    return layout->ascends;
}

/* The last part whose key is at most `value`. The keys ascend, and the first one is 0. */
static inline const struct layout_part *search(const struct layout_shape *shape, int64_t value,
                                               bool by_offset)
{
    const struct layout_part *part = shape->parts;
    for (size_t count = shape->count; count > 1; count -= count / 2) {
        const struct layout_part *middle = part + count / 2;
        if ((by_offset ? middle->run.start : middle->before) <= value)
            part = middle;
    }
    return part;
}

/* Finds, from the top, the plain part that holds the cursor's next byte. */
static void descend(struct layout_cursor *cursor)
{
    const struct layout_part *part = &cursor->layout->stream, *end = part + 1;
    int64_t offset = 0, first = 0;
    while (part->shape) {
        int64_t piece = (cursor->index - first - part->before) / part->run.length;
        offset += part->run.start + piece * part->run.stride;
        first += part->before + piece * part->run.length;
        end = part->shape->parts + part->shape->count;
        part = search(part->shape, cursor->index - first, false);
    }
    cursor->part = part;
    cursor->parts_end = end;
    cursor->shape_offset = offset;
    cursor->shape_index = first;
}

/* Points the cursor at the part that holds its next byte. Returns that byte's number in it. */
static inline int64_t locate(struct layout_cursor *cursor)
{
    const struct layout_part *part = cursor->part;
    if (part) {
        int64_t into = cursor->index - cursor->shape_index - part->before;
        int64_t bytes = run_bytes(&part->run);
        if (into >= 0 && into < bytes)
            return into;
        if (into == bytes && part + 1 < cursor->parts_end && !part[1].shape) {
            cursor->part++;
            return 0;
        }
    }
    descend(cursor);
    return cursor->index - cursor->shape_index - cursor->part->before;
}

static inline struct run next_run(struct layout_cursor *cursor, int64_t limit)
{
    int64_t into = locate(cursor);
    struct run run = cursor->part->run;
    int64_t bytes = MIN(limit, run_bytes(&run) - into);
    /* Only a cut through several pieces needs run_slice and its divisions. */
    if (run.count == 1)
        run = (struct run){run.start + into, bytes, 0, 1};
    else if (bytes < run_bytes(&run))
        run = run_slice(&run, into, into + bytes);
    run.start += cursor->shape_offset + cursor->origin;
    cursor->index += run_bytes(&run);
    return run;
}

void layout_seek(struct layout_cursor *cursor, const struct layout *layout, int64_t origin,
                 int64_t index)
{
    *cursor = (struct layout_cursor){.layout = layout, .origin = origin, .index = index};
}

struct run layout_next(struct layout_cursor *cursor, int64_t limit)
{
    return next_run(cursor, limit);
}

int64_t layout_offset_of(const struct layout *layout, int64_t index)
{
    if (layout->dense)
        return layout->low + index;
    struct layout_cursor cursor = {.layout = layout, .index = index};
    int64_t into = locate(&cursor);
    return cursor.shape_offset + run_offset_of(&cursor.part->run, into);
}

int64_t layout_bytes_below(const struct layout *layout, int64_t offset)
{
    const struct layout_part *part = &layout->stream;
    int64_t into, below = 0;
    if (offset <= layout->low || !layout->size)
        return 0;
    if (__builtin_sub_overflow(offset, layout->low, &into))
        into = INT64_MAX;
    for (;;) {
        const struct run *run = &part->run;
        int64_t piece = run->count > 1 ? MIN(into / run->stride, run->count - 1) : 0;
        below += part->before + piece * run->length;
        into -= piece * run->stride;
        if (!part->shape)
            return below + MIN(into, run->length);
        part = search(part->shape, into, true);
        into -= part->run.start;
    }
}

/* With a constant length, each piece is one load and one store. */
static inline __attribute__((always_inline)) void copy_pieces(char *to, const struct run *run,
                                                              size_t length)
{
    uintptr_t from = (uintptr_t)run->start;
    for (int64_t left = run->count; left > 0; left--) {
        memcpy(to, (const void *)from, length);
        to += length;
        from += (uintptr_t)run->stride;
    }
}

static inline void copy_run(char *to, const struct run *run)
{
    switch (run->length) {
    case 1:
        copy_pieces(to, run, 1);
        break;
    case 2:
        copy_pieces(to, run, 2);
        break;
    case 4:
        copy_pieces(to, run, 4);
        break;
    case 8:
        copy_pieces(to, run, 8);
        break;
    case 12:
        copy_pieces(to, run, 12);
        break;
    case 16:
        copy_pieces(to, run, 16);
        break;
    case 24:
        copy_pieces(to, run, 24);
        break;
    case 32:
        copy_pieces(to, run, 32);
        break;
    default:
        copy_pieces(to, run, (size_t)run->length);
    }
}

void layout_gather(struct layout_cursor *cursor, void *to, int64_t size)
{
    for (int64_t done = 0; done < size;) {
        struct run run = next_run(cursor, size - done);
        copy_run((char *)to + done, &run);
        done += run_bytes(&run);
    }
}

void layout_scatter(struct layout_cursor *cursor, const void *from, int64_t size)
{
    for (int64_t done = 0; done < size;) {
        struct run run = next_run(cursor, size - done);
        for (int64_t i = 0; i < run.count; i++, done += run.length)
            memcpy((void *)(intptr_t)(run.start + i * run.stride), (const char *)from + done,
                   (size_t)run.length);
    }
}
