/* The bytes of one access, walked lazily through the view and the memory type. Pure code. */
#pragma once

#include "common/format/entry.h"
#include "interpose/types/layout.h"
#include "interpose/types/span.h"

enum { STREAM_MAX_RUNS = 256, STREAM_GATHER_SIZE = 256 * 1024, STREAM_FINE_PIECE = 32 * 1024 };

/* Runs of the file, each one run_fits_file, and their bytes in one piece of memory. */
struct parcel {
    const struct run *runs;
    int count;
    const char *bytes;
};

struct stream {
    struct layout_cursor file, memory;
    int64_t left;
    const char *dense; /* the next bytes, if the memory type has no gaps; else NULL */
    char *gathered;    /* STREAM_GATHER_SIZE bytes, for a writer to provide if `dense` is NULL */
    struct run runs[STREAM_MAX_RUNS];
};

/* Where an access lies in the file. */
struct footprint {
    struct span_set spans;
    struct range bounds;
    int64_t bytes;
    int64_t pieces; /* an estimate */
};

#define WHOLE_FILE ((struct range){0, INT64_MAX})

struct footprint footprint_of_range(struct range range);

/* Starts at byte `index` of the view. False if an offset would be negative or overflow. */
bool stream_start(struct stream *stream, const struct layout *view, int64_t displacement,
                  int64_t index, int64_t bytes);
void stream_set_memory(struct stream *stream, const struct layout *memory, const void *buffer);
/* Takes a bounded time, unless the view does not ascend. False if an offset is negative. */
bool stream_footprint(const struct stream *stream, struct footprint *footprint);
/* False at the end. The parcel lasts until the next call. */
bool stream_next(struct stream *stream, struct parcel *parcel);
/* Whether all that is left in its memory is zero. Stops soon after the first byte that is not. */
bool stream_is_zeros(const struct stream *stream);

/* A stream whose view ascends can also be taken a stretch of the file at a time. An image has all
 * of that stretch, holes too. */
struct stream_window {
    struct range range; /* it begins and ends with bytes of the stream */
    int64_t bytes;
};

enum stream_way { FROM_IMAGE, TO_IMAGE };

/* The next bytes, as many as lie within `width`. Some must be left. */
struct stream_window stream_window(const struct stream *stream, int64_t width);
/* Copies between the stream's memory and the image, and moves past the window. */
void stream_copy(struct stream *stream, struct stream_window window, char *image,
                 enum stream_way way);
/* Moves a stream whose memory has no gaps. */
void stream_skip(struct stream *stream, int64_t bytes);

/* Whether the pieces are so short that a system call for each would cost more than their bytes. */
bool footprint_is_fine(const struct footprint *footprint);
/* The mean length of a piece in a long access through the view. INT64_MAX if it has no gaps, or
 * does not ascend. */
int64_t view_piece(const struct layout *view);

int64_t parcel_bytes(const struct parcel *parcel);
struct range parcel_bounds(const struct parcel *parcel);
