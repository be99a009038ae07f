/* Costs are in bytes: what a link moves in the same time. */
#include "interpose/order/sieve_rule.h"

enum {
    REQUEST_COST = 16 * 1024,
    /* The round trips that a sieve makes for a window, whatever its length. */
    SIEVE_COST = 16 * REQUEST_COST,
    /* A lock, a push and an unlock add at most a fifth to a write that costs so much. */
    LOCKED_COST = 64 * REQUEST_COST,
};

static double exact_cost(int64_t bytes, int64_t pieces)
{
    return (double)bytes + (double)pieces * REQUEST_COST;
}

bool sieve_rule_pays(int64_t bytes, int64_t pieces, int64_t span)
{
    double windows = MAX((double)span / SIEVE_WINDOW, 1);
    return 2 * (double)span + windows * SIEVE_COST < exact_cost(bytes, pieces);
}

enum sieve_way sieve_rule_way(const struct footprint *footprint, bool ascends, int *brief)
{
    int64_t span = footprint->bounds.end - footprint->bounds.start;
    bool sieves = ascends && sieve_rule_pays(footprint->bytes, footprint->pieces, span);
    if (sieves || exact_cost(footprint->bytes, footprint->pieces) >= LOCKED_COST) {
        *brief = 0;
        return sieves ? WAY_SIEVE : WAY_LOCKED;
    }
    if (*brief == SIEVE_MOST_BRIEF_WRITES)
        return WAY_BANNED;
    ++*brief;
    return WAY_LOCKED;
}

/* A long filetype, such as a subarray, is mostly written once. A short one is repeated. */
struct range sieve_rule_stretch(const struct layout *view, int64_t displacement)
{
    struct range stretch;
    if (!view || layout_size(view) == 0)
        return (struct range){0, 0};
    int64_t length = layout_high(view) - layout_low(view);
    if (length < SIEVE_WINDOW)
        length = MAX(length, layout_extent(view));
    if (__builtin_add_overflow(displacement, layout_low(view), &stretch.start) ||
        __builtin_add_overflow(stretch.start, length, &stretch.end) || stretch.start < 0)
        return (struct range){0, 0};
    return stretch;
}

/* Ranks that have the same view must keep apart by their offsets. */
bool sieve_rule_interleaved(const struct stretches *all)
{
    return all->last_start > all->first_start && all->sum_of_lengths > all->end - all->first_start;
}
