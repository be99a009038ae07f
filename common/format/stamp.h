/* What all stored structures have in common. */
#pragma once

#include "common/base/checksum.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ && sizeof(long) == 8,
               "the stored formats are those of 64-bit little-endian machines");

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

#define ASSERT_SIZE(name, size) _Static_assert(sizeof(struct name) == (size), #name " has changed")
#define ASSERT_OFFSET(name, field, offset) \
    _Static_assert(offsetof(struct name, field) == (offset), #name "." #field " has moved")
