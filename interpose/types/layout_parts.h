/* The inside of a layout, shared by its builder and its walker alone. */
#pragma once

#include "common/base/run.h"

#include <stdatomic.h>

/* Evenly spaced pieces. Each is `run.length` plain bytes or, given a shape, that shape's bytes.
 * Plain pieces never touch (stride != length): they would have been one piece. */
struct layout_part {
    struct run run;
    struct layout_shape *shape;
    int64_t before; /* bytes in the earlier parts of the same shape */
};

/* Parts in type-map order, none empty. Its lowest byte is at offset 0. */
struct layout_shape {
    atomic_long references;
    int64_t span; /* one past its highest byte */
    bool ascends;
    int depth;
    size_t count;
    struct layout_part parts[];
};

struct layout {
    atomic_long references;
    bool permanent; /* its references are not counted */
    bool dense;
    bool ascends;
    int64_t size;
    int64_t extent;
    int64_t low;
    int64_t high;
    /* The same bytes, three ways. `piece` holds the one reference that keeps all their shapes. */
    struct layout_part body;   /* one copy, with as few levels as can be */
    struct layout_part piece;  /* one copy, as a single piece */
    struct layout_part stream; /* endless copies */
};
