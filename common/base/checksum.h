/* XXH3, through the library's run-time choice of instructions where it has one. */
#pragma once

#include "common/base/base.h"

uint64_t checksum(const void *data, size_t size, uint64_t seed);
