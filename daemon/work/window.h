/* The extent map: a window on the target, into which logged bytes are painted oldest first, so that
 * the newest wins. It then gives back sorted, merged extents. Its memory does not depend on the
 * number of extents. Pure code. */
#pragma once

#include "common/base/run.h"
#include "common/format/entry.h"

enum { WINDOW_SIZE = 4 * 1024 * 1024, WINDOW_BYTES_A_MOUNT = 4 * WINDOW_SIZE };

struct window {
    _Alignas(4096) char data[WINDOW_SIZE]; /* first, so that in a mapping it suits O_DIRECT */
    struct range bounds;
    struct range painted; /* the hull of what is covered */
    bool has_gaps;        /* or has had; until then `covered` is all zeros, and unused */
    uint64_t covered[WINDOW_SIZE / 64];
};

/* How much of a window each of so many workers may use, so that together they need the same memory
 * however many they are. A power of two. */
int64_t window_size_for(int workers);
/* The window of at most `size` bytes that holds `offset`. Windows do not cut across domains
 * unevenly: each is a whole number of them, or lies within one. */
struct range window_bounds(int64_t offset, int64_t domain_size, int64_t size);

/* Empties it. A window that was never used must be all zeros. */
void window_reset(struct window *window, struct range bounds);
/* Marks an extent within the bounds, and returns where the caller puts its bytes. */
char *window_claim(struct window *window, int64_t start, int64_t length);
/* Paints a run that lies within the bounds. */
void window_paint(struct window *window, const struct run *run, const char *bytes);
/* Uncovers what has been painted in a range, which may reach beyond the bounds. */
void window_erase(struct window *window, struct range range);
/* Finds the first covered extent at or after `from`. */
bool window_next(const struct window *window, int64_t from, struct range *extent);

static inline const char *window_bytes(const struct window *window, int64_t offset)
{
    return window->data + (offset - window->bounds.start);
}
