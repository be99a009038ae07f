#include "interpose/types/layout_build.h"

#include <stdlib.h>

void layout_make_permanent(struct layout *layout)
{
    layout->permanent = true;
}

static int64_t piece_span(const struct layout_part *part)
{
    return part->shape ? part->shape->span : part->run.length;
}

static bool part_bounds(const struct layout_part *part, int64_t *low, int64_t *high)
{
    int64_t last;
    if (__builtin_mul_overflow(part->run.count - 1, part->run.stride, &last) ||
        __builtin_add_overflow(last, part->run.start, &last))
        return false;
    *low = MIN(part->run.start, last);
    return !__builtin_add_overflow(MAX(part->run.start, last), piece_span(part), high);
}

/* Takes the part into the totals. Once they fit, so does any distance between two bytes. */
static bool account(struct layout_builder *builder, const struct layout_part *part)
{
    int64_t low, high, bytes, span;
    if (!part_bounds(part, &low, &high))
        return false;
    builder->low = builder->size ? MIN(builder->low, low) : low;
    builder->high = builder->size ? MAX(builder->high, high) : high;
    return !__builtin_sub_overflow(builder->high, builder->low, &span) &&
           !__builtin_mul_overflow(part->run.length, part->run.count, &bytes) &&
           !__builtin_add_overflow(builder->size, bytes, &builder->size);
}

/* Extends `last` if `next` carries on its pattern. */
static bool fold(struct layout_part *last, const struct layout_part *next)
{
    if (last->shape != next->shape || last->run.length != next->run.length)
        return false;
    int64_t step = next->run.start - (last->run.start + (last->run.count - 1) * last->run.stride);
    if ((last->run.count > 1 && last->run.stride != step) ||
        (next->run.count > 1 && next->run.stride != step))
        return false;
    last->run.stride = step;
    last->run.count += next->run.count;
    return true;
}

static bool resize(struct layout_builder *builder, size_t capacity)
{
    struct layout_shape *shape =
        realloc(builder->shape, sizeof(*shape) + capacity * sizeof(shape->parts[0]));
    if (!shape)
        return false;
    if (!builder->shape) {
        atomic_init(&shape->references, 1);
        shape->count = 0;
    }
    builder->shape = shape;
    builder->capacity = capacity;
    return true;
}

static bool push(struct layout_builder *builder, const struct layout_part *part)
{
    size_t count = builder->shape ? builder->shape->count : 0;
    if (count && fold(&builder->shape->parts[count - 1], part))
        return true;
    if ((!builder->shape || count == builder->capacity) && !resize(builder, count * 2 + 1))
        return false;
    if (part->shape)
        atomic_fetch_add_explicit(&part->shape->references, 1, memory_order_relaxed);
    builder->shape->parts[builder->shape->count++] = *part;
    return true;
}

static bool close_open_bytes(struct layout_builder *builder)
{
    struct layout_part part = {.run = builder->open};
    builder->open = (struct run){0};
    return !part.run.length || push(builder, &part);
}

static bool append(struct layout_builder *builder, const struct layout_part *part)
{
    if (!account(builder, part))
        return false;
    if (part->shape || part->run.count > 1)
        return close_open_bytes(builder) && push(builder, part);
    if (builder->open.length && run_end(&builder->open) == part->run.start) {
        builder->open.length += part->run.length;
        return true;
    }
    if (!close_open_bytes(builder))
        return false;
    builder->open = part->run;
    return true;
}

void layout_add_bytes(struct layout_builder *builder, int64_t offset, int64_t length)
{
    struct layout_part part = {.run = {offset, length, 0, 1}};
    if (length < 0 || (length && !builder->failed && !append(builder, &part)))
        builder->failed = true;
}

/* `count` copies of a layout as one part. The caller has checked that their bytes can be counted.
 */
static struct layout_part repeat(const struct layout *element, int64_t count, int64_t stride)
{
    struct layout_part part = element->body;
    int64_t period;
    if (count == 1)
        return part;
    if (part.run.count > 1 && !__builtin_mul_overflow(part.run.count, part.run.stride, &period) &&
        period == stride) {
        part.run.count *= count;
        return part;
    }
    part = element->piece;
    if (!part.shape && stride == part.run.length) {
        part.run.length *= count;
    } else {
        part.run.count = count;
        part.run.stride = stride;
    }
    return part;
}

void layout_add(struct layout_builder *builder, int64_t offset, const struct layout *element,
                int64_t count, int64_t stride)
{
    int64_t bytes;
    if (!element || count < 0 || __builtin_mul_overflow(element->size, count, &bytes)) {
        builder->failed = true;
    } else if (bytes && !builder->failed) {
        struct layout_part part = repeat(element, count, stride);
        builder->failed = __builtin_add_overflow(part.run.start, offset, &part.run.start) ||
                          !append(builder, &part);
    }
}

/* Moves the shape to offset 0, and works out what walks need to know of it. */
static void seal(struct layout_shape *shape, int64_t low, int64_t high)
{
    int64_t before = 0, reached = 0;
    shape->span = high - low;
    shape->ascends = true;
    shape->depth = 1;
    for (size_t i = 0; i < shape->count; i++) {
        struct layout_part *part = &shape->parts[i];
        part->run.start -= low;
        part->before = before;
        before += run_bytes(&part->run);
        if (part->run.start < reached || (part->shape && !part->shape->ascends) ||
            (part->run.count > 1 && part->run.stride < piece_span(part)))
            shape->ascends = false;
        reached = part->run.start + (part->run.count - 1) * part->run.stride + piece_span(part);
        if (part->shape)
            shape->depth = MAX(shape->depth, part->shape->depth + 1);
    }
}

/* Gives the layout the builder's bytes. Returns their depth. */
static int fill(struct layout *layout, struct layout_builder *builder)
{
    struct layout_shape *shape = builder->shape;
    seal(shape, builder->low, builder->high);
    layout->size = builder->size;
    layout->low = builder->low;
    layout->high = builder->high;
    layout->ascends = shape->ascends && layout->extent >= shape->span;
    layout->piece = (struct layout_part){{layout->low, layout->size, 0, 1}, shape, 0};
    layout->body = layout->piece;
    int depth = shape->depth;
    if (shape->count == 1) {
        layout->body = shape->parts[0];
        layout->body.run.start += layout->low;
        if (layout->body.run.count == 1) {
            /* This level adds nothing. Its reference to the level below passes to the layout. */
            layout->piece = layout->body;
            free(shape);
            depth--;
        }
    }
    builder->shape = NULL;
    layout->dense = !layout->piece.shape && layout->extent == layout->size;
    layout->stream = repeat(layout, INT64_MAX / layout->size, layout->extent);
    return depth;
}

struct layout *layout_finish(struct layout_builder *builder, int64_t extent)
{
    struct layout *layout = NULL;
    if (!builder->failed && close_open_bytes(builder) &&
        (!builder->shape || builder->shape->count == builder->capacity ||
         resize(builder, builder->shape->count)))
        layout = malloc(sizeof(*layout));
    if (layout) {
        *layout =
            (struct layout){.references = 1, .dense = true, .ascends = true, .extent = extent};
        if (builder->shape && fill(layout, builder) > LAYOUT_MAX_DEPTH) {
            layout_release(layout);
            layout = NULL;
        }
    }
    layout_shape_release(builder->shape);
    *builder = (struct layout_builder){0};
    return layout;
}
