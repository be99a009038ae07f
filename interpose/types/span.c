#include "interpose/types/span.h"

enum { MOST_STEPS = 4096 };

static struct run simplest(struct run run)
{
    if (run.count == 1 || run.length >= run.stride)
        return run_of_range(run.start, run_end(&run));
    return run;
}

static bool contains(const struct run *outer, const struct run *inner)
{
    if (inner->start < outer->start || run_end(inner) > run_end(outer))
        return false;
    if (outer->count == 1)
        return true;
    return (inner->count == 1 || inner->stride % outer->stride == 0) &&
           (inner->start - outer->start) % outer->stride + inner->length <= outer->length;
}

/* Their exact union, if that is one run. `low` starts no later than `high`. */
static bool unite(const struct run *low, const struct run *high, struct run *both)
{
    int64_t distance = high->start - low->start;
    if (contains(low, high) || contains(high, low)) {
        *both = contains(low, high) ? *low : *high;
        return true;
    }
    /* Side by side: each piece grows. */
    if (low->count == high->count && low->stride == high->stride && distance <= low->length) {
        int64_t length = MAX(low->length, distance + high->length);
        *both = simplest((struct run){low->start, length, low->stride, low->count});
        return true;
    }
    /* One after the other: there are more pieces. */
    int64_t stride = low->count > 1 ? low->stride : high->count > 1 ? high->stride : distance;
    if (low->length != high->length || (high->count > 1 && high->stride != stride) ||
        distance % stride != 0 || distance / stride > low->count)
        return false;
    int64_t count = MAX(low->count, distance / stride + high->count);
    *both = simplest((struct run){low->start, low->length, stride, count});
    return true;
}

void span_set_remove(struct span_set *set, int index)
{
    set->span[index] = set->span[--set->count];
}

static void insert(struct span_set *set, struct span span)
{
    for (int i = 0; i < set->count; i++) {
        const struct span *old = &set->span[i];
        struct run both;
        if (old->run.start <= span.run.start ? unite(&old->run, &span.run, &both)
                                             : unite(&span.run, &old->run, &both)) {
            span = (struct span){both, MAX(span.call, old->call)};
            span_set_remove(set, i);
            i = -1;
        }
    }
    set->span[set->count++] = span;
}

/* Runs that lie side by side keep their stride, and so the gaps in which others write. */
static struct run hull(const struct run *a, const struct run *b)
{
    int64_t start = MIN(a->start, b->start);
    int64_t width = MAX(a->start + a->length, b->start + b->length) - start;
    if (a->count == b->count && a->stride == b->stride && width < a->stride)
        return (struct run){start, width, a->stride, a->count};
    return run_of_range(start, MAX(run_end(a), run_end(b)));
}

void span_set_coarsen(struct span_set *set, int limit)
{
    while (set->count > MAX(limit, 1)) {
        int first = 0, second = 1;
        int64_t least = INT64_MAX;
        for (int i = 0; i < set->count; i++) {
            for (int j = i + 1; j < set->count; j++) {
                const struct run *a = &set->span[i].run, *b = &set->span[j].run;
                struct run both = hull(a, b);
                int64_t waste = run_bytes(&both) - run_bytes(a) - run_bytes(b);
                if (waste < least) {
                    least = waste;
                    first = i;
                    second = j;
                }
            }
        }
        struct span joined = {hull(&set->span[first].run, &set->span[second].run),
                              MAX(set->span[first].call, set->span[second].call)};
        span_set_remove(set, second);
        span_set_remove(set, first);
        insert(set, joined);
    }
}

void span_set_add(struct span_set *set, struct run run, uint64_t call)
{
    insert(set, (struct span){simplest(run), call});
    span_set_coarsen(set, SPAN_SET_SIZE);
}

bool runs_overlap(const struct run *a, const struct run *b)
{
    int64_t from = MAX(a->start, b->start), to = MIN(run_end(a), run_end(b));
    if (from >= to)
        return false;
    /* Walk the sparser one through the range that they share. */
    const struct run *walked = b->count > 1 && (a->count == 1 || a->stride >= b->stride) ? a : b;
    const struct run *other = walked == a ? b : a;
    int64_t first = run_bytes_below(walked, from) / walked->length;
    int64_t pieces = (run_bytes_below(walked, to) - 1) / walked->length + 1 - first;
    /* With equal strides, the pattern repeats once both have begun. */
    if (a->stride == b->stride)
        pieces = MIN(pieces, 3);
    for (int64_t i = 0; i < MIN(pieces, MOST_STEPS); i++) {
        int64_t start = walked->start + (first + i) * walked->stride;
        if (run_bytes_below(other, start + walked->length) > run_bytes_below(other, start))
            return true;
    }
    return pieces > MOST_STEPS;
}
