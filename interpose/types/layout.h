/* The bytes that a datatype selects, in type-map order, and a cursor that walks them lazily.
 * Pure code: no MPI. A layout takes memory in proportion to its description, not to its blocks.
 * It never changes once built, so threads may share it. */
#pragma once

#include "common/base/run.h"

/* Deeper nesting, after levels that add nothing are folded away, is refused. */
enum { LAYOUT_MAX_DEPTH = 64 };

struct layout;
struct layout_part;
struct layout_shape;

struct layout *layout_retain(struct layout *layout);
void layout_release(struct layout *layout);            /* takes NULL */
void layout_shape_release(struct layout_shape *shape); /* for the builder; takes NULL */

/* Bytes in one copy. */
int64_t layout_size(const struct layout *layout);
/* The distance between copies. */
int64_t layout_extent(const struct layout *layout);
/* The lowest offset that one copy selects, and one past the highest. Both 0 if it is empty. */
int64_t layout_low(const struct layout *layout);
int64_t layout_high(const struct layout *layout);
/* Whether any number of copies form one ascending, gapless range from layout_low. An empty layout
 * is dense, and ascends. */
bool layout_is_dense(const struct layout *layout);
/* Whether offsets ascend with no overlap, within a copy and from each copy to the next. */
bool layout_ascends(const struct layout *layout);

/* The stream is the bytes of endless copies, the first one at offset 0. The layout must not be
 * empty, and the caller has checked that the offsets it asks for fit in 63 bits. */

/* The offset of the stream's byte number `index`. Logarithmic in the number of blocks. */
int64_t layout_offset_of(const struct layout *layout, int64_t index);
/* How many bytes of an ascending stream lie below `offset`. */
int64_t layout_bytes_below(const struct layout *layout, int64_t offset);

/* Holds no reference and owns nothing. */
struct layout_cursor {
    const struct layout *layout;
    int64_t origin;
    int64_t index; /* the next byte of the stream */

    /* Where the last run came from, which spares most runs a search from the top. */
    const struct layout_part *part;
    const struct layout_part *parts_end;
    int64_t shape_offset;
    int64_t shape_index;
};

/* Places the cursor at byte `index` of the stream. `origin` is added to every offset. */
void layout_seek(struct layout_cursor *cursor, const struct layout *layout, int64_t origin,
                 int64_t index);
/* Returns the next 1 to `limit` bytes of the stream as one run, as long as it cheaply can, and
 * moves on. A run of several pieces has stride != length; the stride may be negative or 0. */
struct run layout_next(struct layout_cursor *cursor, int64_t limit);
/* Copies the next `size` bytes, taking offsets as addresses, and moves on. */
void layout_gather(struct layout_cursor *cursor, void *to, int64_t size);
/* The reverse. */
void layout_scatter(struct layout_cursor *cursor, const void *from, int64_t size);
