/* Makes layouts. Whatever is added is folded at once into as few strided parts as a single pass
 * finds, so that walks are short and a regular list takes constant memory. */
#pragma once

#include "interpose/types/layout.h"
#include "interpose/types/layout_parts.h"

/* Start from all zeros, and always end with layout_finish, which reports any failure on the way. */
struct layout_builder {
    struct layout_shape *shape;
    size_t capacity;
    struct run open; /* the last plain bytes, which the next ones may extend */
    int64_t size;
    int64_t low;
    int64_t high;
    bool failed;
};

/* Appends `length` plain bytes. */
void layout_add_bytes(struct layout_builder *builder, int64_t offset, int64_t length);
/* Appends `count` copies of `element`, `stride` bytes apart. The caller keeps its reference. A NULL
 * element fails the builder, so that steps can be chained unchecked. */
void layout_add(struct layout_builder *builder, int64_t offset, const struct layout *element,
                int64_t count, int64_t stride);
/* NULL after a negative count, an overflow, nesting beyond LAYOUT_MAX_DEPTH, or no memory. */
struct layout *layout_finish(struct layout_builder *builder, int64_t extent);

/* Makes a new layout last for ever, so that retaining and releasing it cost no atomic write. */
void layout_make_permanent(struct layout *layout);
