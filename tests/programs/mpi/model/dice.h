/* Seeded random numbers (SplitMix64), the same on every rank and machine. */
#pragma once

#include "common/base/base.h"

struct dice {
    uint64_t state;
};

static inline uint64_t roll_bits(struct dice *dice)
{
    uint64_t bits = dice->state += UINT64_C(0x9e3779b97f4a7c15);
    bits = (bits ^ bits >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    bits = (bits ^ bits >> 27) * UINT64_C(0x94d049bb133111eb);
    return bits ^ bits >> 31;
}

/* From `low` to `high`, both included. */
static inline int64_t roll(struct dice *dice, int64_t low, int64_t high)
{
    return high <= low ? low : low + (int64_t)(roll_bits(dice) % (uint64_t)(high - low + 1));
}

static inline bool one_in(struct dice *dice, int64_t times)
{
    return roll(dice, 1, times) == 1;
}

static inline void roll_bytes(struct dice *dice, unsigned char *to, int64_t size)
{
    uint64_t bits = 0;
    for (int64_t i = 0; i < size; i++, bits >>= 8) {
        if (i % 8 == 0)
            bits = roll_bits(dice);
        to[i] = (unsigned char)bits;
    }
}

#define PICK(dice, array) ((array)[roll(dice, 0, (int64_t)COUNT_OF(array) - 1)])
