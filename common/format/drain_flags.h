/* The `drain` setting, as two bits that are the same in an ATTACH's flags and in an entry's. A
 * daemon that does not know them ignores them, and a library that does not sends DRAIN_AUTO. */
#pragma once

#include "common/base/drain_mode.h"

#include <stdint.h>

enum { DRAIN_FLAGS_SHIFT = 16, DRAIN_FLAGS = 3 << DRAIN_FLAGS_SHIFT };

_Static_assert(DRAIN_AUTO == 0 && DRAIN_BUFFERED == 1 && DRAIN_DIRECT == 2 && DRAIN_SYNC == 3,
               "entries store these values");

static inline uint32_t drain_flags(enum drain_mode mode)
{
    return (uint32_t)mode << DRAIN_FLAGS_SHIFT;
}

static inline enum drain_mode drain_mode_of(uint32_t flags)
{
    return (enum drain_mode)((flags & DRAIN_FLAGS) >> DRAIN_FLAGS_SHIFT);
}
