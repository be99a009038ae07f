#include "daemon/work/window.h"

#include <string.h>

int64_t window_size_for(int workers)
{
    int64_t size = WINDOW_SIZE;
    while (size * workers > WINDOW_BYTES_A_MOUNT)
        size /= 2;
    return size;
}

struct range window_bounds(int64_t offset, int64_t domain_size, int64_t size)
{
    int64_t group = MAX(1, size / domain_size) * domain_size;
    int64_t into = offset % group / size * size;
    int64_t start = offset - offset % group + into;
    return (struct range){start, start + MIN(MIN(group - into, size), INT64_MAX - start)};
}

void window_reset(struct window *window, struct range bounds)
{
    if (window->has_gaps) {
        int64_t first = (window->painted.start - window->bounds.start) / 64;
        int64_t last = (window->painted.end - 1 - window->bounds.start) / 64;
        memset(&window->covered[first], 0, (size_t)(last - first + 1) * sizeof(uint64_t));
    }
    window->has_gaps = false;
    window->bounds = bounds;
    window->painted = (struct range){bounds.end, bounds.start};
}

static inline void cover(uint64_t *bits, uint64_t at, uint64_t length)
{
    uint64_t first = at / 64, last = (at + length - 1) / 64;
    uint64_t head = UINT64_MAX << at % 64, tail = UINT64_MAX >> (63 - (at + length - 1) % 64);
    if (first == last) {
        bits[first] |= head & tail;
        return;
    }
    bits[first] |= head;
    memset(&bits[first + 1], 0xff, (last - first - 1) * sizeof *bits);
    bits[last] |= tail;
}

/* Takes in the hull of what is about to be covered. */
static void widen(struct window *window, int64_t start, int64_t end, bool with_gaps)
{
    struct range before = window->painted;
    bool any = before.start < before.end;
    if (!window->has_gaps && (with_gaps || (any && (start > before.end || end < before.start)))) {
        window->has_gaps = true;
        if (any)
            cover(window->covered, (uint64_t)(before.start - window->bounds.start),
                  (uint64_t)(before.end - before.start));
    }
    window->painted = (struct range){MIN(before.start, start), MAX(before.end, end)};
}

char *window_claim(struct window *window, int64_t start, int64_t length)
{
    int64_t at = start - window->bounds.start;
    widen(window, start, start + length, false);
    if (window->has_gaps)
        cover(window->covered, (uint64_t)at, (uint64_t)length);
    return window->data + at;
}

void window_paint(struct window *window, const struct run *run, const char *bytes)
{
    widen(window, run->start, run_end(run), run->count > 1);
    for (int64_t i = 0; i < run->count; i++) {
        int64_t at = run->start - window->bounds.start + i * run->stride;
        if (window->has_gaps)
            cover(window->covered, (uint64_t)at, (uint64_t)run->length);
        memcpy(window->data + at, bytes + i * run->length, (size_t)run->length);
    }
}

static void uncover(uint64_t *bits, uint64_t at, uint64_t end)
{
    for (uint64_t count; at < end; at += count) {
        count = MIN(64 - at % 64, end - at);
        bits[at / 64] &= ~(UINT64_MAX >> (64 - count) << at % 64);
    }
}

void window_erase(struct window *window, struct range range)
{
    struct range hull = window->painted, extent = {0, 0};
    struct range rest = {window->bounds.end, window->bounds.start};
    if (!ranges_overlap(range, hull))
        return;
    widen(window, hull.start, hull.end, true);
    uncover(window->covered, (uint64_t)(MAX(range.start, hull.start) - window->bounds.start),
            (uint64_t)(MIN(range.end, hull.end) - window->bounds.start));
    while (window_next(window, extent.end, &extent))
        rest = (struct range){MIN(rest.start, extent.start), extent.end};
    window->painted = rest;
    window->has_gaps = rest.start < rest.end;
}

/* The first bit from `at` on that differs from those of `skip`, or `end`. */
static int64_t find(const uint64_t *bits, int64_t at, int64_t end, uint64_t skip)
{
    if (at >= end)
        return end;
    const uint64_t *word = &bits[at / 64], *last = &bits[(end - 1) / 64];
    uint64_t differs = (*word ^ skip) & UINT64_MAX << at % 64;
    while (!differs && word < last)
        differs = *++word ^ skip;
    return differs ? MIN((word - bits) * 64 + __builtin_ctzll(differs), end) : end;
}

bool window_next(const struct window *window, int64_t from, struct range *extent)
{
    if (!window->has_gaps) {
        *extent = (struct range){MAX(from, window->painted.start), window->painted.end};
        return extent->start < extent->end;
    }
    int64_t base = window->bounds.start, end = window->painted.end - base;
    int64_t start = find(window->covered, MAX(from, window->painted.start) - base, end, 0);
    *extent = (struct range){base + start, base + find(window->covered, start, end, UINT64_MAX)};
    return start < end;
}
