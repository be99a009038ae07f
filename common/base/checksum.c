#include "common/base/checksum.h"

#include <xxhash.h>

/* Only some x86 builds of libxxhash have it. It is several times faster than the plain entry. */
extern XXH64_hash_t XXH3_64bits_withSeed_dispatch(const void *data, size_t size, XXH64_hash_t seed)
    __attribute__((weak));

uint64_t checksum(const void *data, size_t size, uint64_t seed)
{
    if (XXH3_64bits_withSeed_dispatch)
        return XXH3_64bits_withSeed_dispatch(data, size, seed);
    return XXH3_64bits_withSeed(data, size, seed);
}
