/* The bytes that the scripted jobs write. Each depends on its offset and on a seed. */
#pragma once

#include <stdint.h>
#include <stdlib.h>

/* Seed 0 gives zeros, as a hole does. No other seed gives any. */
static inline unsigned char pattern_byte(int64_t seed, int64_t offset)
{
    uint64_t mixed = ((uint64_t)offset + 1) * 0x9e3779b97f4a7c15u;
    return seed ? (unsigned char)(((mixed >> 40) + (uint64_t)seed) % 255 + 1) : 0;
}

static inline void pattern_fill(unsigned char *bytes, int64_t seed, int64_t offset, int64_t length)
{
    for (int64_t i = 0; i < length; i++)
        bytes[i] = pattern_byte(seed, offset + i);
}

/* The index of the first wrong byte, or -1. */
static inline int64_t pattern_mismatch(const unsigned char *bytes, int64_t seed, int64_t offset,
                                       int64_t length)
{
    for (int64_t i = 0; i < length; i++)
        if (bytes[i] != pattern_byte(seed, offset + i))
            return i;
    return -1;
}

/* A number that K or M may follow. */
static inline int64_t parse_size(const char *text)
{
    char *end;
    int64_t number = strtoll(text, &end, 10);
    return number * (*end == 'K' ? 1 << 10 : *end == 'M' ? 1 << 20 : 1);
}
