#include "common/stage/wanted.h"

#include <string.h>

static int64_t words_of(const struct wanted *wanted)
{
    return (wanted->range.end - wanted->range.start + 63) / 64;
}

void wanted_start(struct wanted *wanted, struct range range)
{
    wanted->range = range;
    wanted->count = 0;
    memset(wanted->bits, 0, (size_t)words_of(wanted) * sizeof *wanted->bits);
}

static int64_t flip(uint64_t *word, uint64_t mask, uint64_t to)
{
    uint64_t changed = (*word ^ to) & mask;
    *word ^= changed;
    return changed == UINT64_MAX ? 64 : changed ? __builtin_popcountll(changed) : 0;
}

/* Gives each of the run's bits the value of those of `to`. Returns how many have changed. */
static int64_t set(struct wanted *wanted, const struct run *run, uint64_t to)
{
    int64_t changed = 0;
    struct run_walk walk = run_walk(run, wanted->range.start, wanted->range.end);
    for (struct run_part part; run_walk_next(&walk, &part);) {
        uint64_t first = (uint64_t)(part.offset - wanted->range.start);
        uint64_t last = first + (uint64_t)part.length - 1;
        uint64_t mask = UINT64_MAX << first % 64;
        for (uint64_t word = first / 64; word < last / 64; word++, mask = UINT64_MAX)
            changed += flip(&wanted->bits[word], mask, to);
        changed += flip(&wanted->bits[last / 64], mask & UINT64_MAX >> (63 - last % 64), to);
    }
    return changed;
}

void wanted_add(struct wanted *wanted, const struct run *run)
{
    wanted->count += set(wanted, run, UINT64_MAX);
}

int64_t wanted_remove(struct wanted *wanted, const struct run *run)
{
    int64_t removed = set(wanted, run, 0);
    wanted->count -= removed;
    return removed;
}

struct range wanted_next(const struct wanted *wanted, int64_t from, int64_t gap)
{
    struct range next = {0, 0};
    int64_t into = from - wanted->range.start;
    uint64_t mask = UINT64_MAX << into % 64;
    for (int64_t word = into / 64; wanted->count && word < words_of(wanted); word++) {
        int64_t offset = wanted->range.start + word * 64;
        uint64_t bits = wanted->bits[word] & mask;
        mask = UINT64_MAX;
        if (next.end && offset - next.end > gap)
            break;
        if (bits && !next.end)
            next.start = offset + __builtin_ctzll(bits);
        if (bits)
            next.end = offset + (64 - __builtin_clzll(bits));
    }
    return next;
}
