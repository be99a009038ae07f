#include "common/base/checksum.h"

#include <xxhash.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ && sizeof(long) == 8,
               "the stored formats are those of 64-bit little-endian machines");

/* Only some x86 builds of libxxhash have it. It is several times faster than the plain entry. */
extern XXH64_hash_t XXH3_64bits_withSeed_dispatch(const void *data, size_t size, XXH64_hash_t seed)
    __attribute__((weak));

uint64_t checksum(const void *data, size_t size, uint64_t seed)
{
    if (XXH3_64bits_withSeed_dispatch)
        return XXH3_64bits_withSeed_dispatch(data, size, seed);
    return XXH3_64bits_withSeed(data, size, seed);
}

static uint64_t sum_of(const struct stamp *block, size_t size)
{
    return checksum((const char *)block + sizeof block->sum, size - sizeof block->sum, 0);
}

void stamp_seal(struct stamp *block, size_t size, uint32_t magic, uint16_t version)
{
    *block = (struct stamp){.magic = magic, .version = version};
    block->sum = sum_of(block, size);
}

enum stamp_verdict stamp_check(const struct stamp *block, size_t size, uint32_t magic,
                               uint16_t version)
{
    if (block->magic != magic)
        return block->magic || block->sum ? STAMP_DAMAGED : STAMP_BLANK;
    /* Another version may have another size, so its sum cannot be checked. */
    if (block->version != version)
        return STAMP_UNKNOWN_VERSION;
    return block->sum == sum_of(block, size) ? STAMP_VALID : STAMP_DAMAGED;
}
