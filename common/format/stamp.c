#include "common/format/stamp.h"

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
