/* What the libFuzzer targets share. Those that need files make them in the working directory. */
#pragma once

#include "common/base/checksum.h"
#include "common/format/stamp.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

#define require(condition)                                                          \
    do {                                                                            \
        if (!(condition)) {                                                         \
            fprintf(stderr, "%s:%d: not so: %s\n", __FILE__, __LINE__, #condition); \
            abort();                                                                \
        }                                                                           \
    } while (0)

struct input {
    const uint8_t *data;
    size_t size;
};

/* Past its end, the input reads as zeros. */
static inline void take(struct input *input, void *to, size_t size)
{
    size_t there = MIN(size, input->size);
    memset(to, 0, size);
    memcpy(to, input->data, there);
    input->data += there;
    input->size -= there;
}

static inline int64_t take_number(struct input *input, size_t bytes)
{
    int64_t number = 0;
    take(input, &number, bytes);
    return number;
}

/* Overwrites parts of a block, so that a short input can reach any field of a large valid one. */
static inline void take_edits(struct input *input, void *block, size_t size)
{
    for (int64_t edits = take_number(input, 1) % 16; edits > 0; edits--) {
        size_t at = (size_t)take_number(input, 2) % size,
               length = 1 + (size_t)take_number(input, 1) % 8;
        take(input, (char *)block + at, MIN(length, size - at));
    }
}

/* Edits a sealed block, and mostly mends its checksum, which a fuzzer could never guess. */
static inline void take_stamped(struct input *input, struct stamp *block, size_t size)
{
    take_edits(input, block, size);
    if (take_number(input, 1) < 224)
        stamp_seal(block, size, block->magic, block->version);
}
