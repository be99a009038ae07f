/* XXH3, through the library's run-time choice of instructions where it has one. */
#pragma once

#include "common/base/base.h"

uint64_t checksum(const void *data, size_t size, uint64_t seed);

/* Every stored block starts with this. Numbers are little-endian. */
struct stamp {
    uint64_t sum; /* of the rest of the block */
    uint32_t magic;
    uint16_t version;
    uint16_t reserved;
};

enum stamp_verdict { STAMP_VALID, STAMP_BLANK, STAMP_DAMAGED, STAMP_UNKNOWN_VERSION };

/* `size` is that of the whole block. */
void stamp_seal(struct stamp *block, size_t size, uint32_t magic, uint16_t version);
enum stamp_verdict stamp_check(const struct stamp *block, size_t size, uint32_t magic,
                               uint16_t version);

#define MAGIC(a, b, c, d) ((uint32_t)(a) | (b) << 8 | (c) << 16 | (uint32_t)(d) << 24)
