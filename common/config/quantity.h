/* Numbers with units, as people write them. Independent of the locale, which belongs to the job. */
#pragma once

#include "common/base/base.h"

#define BILLION INT64_C(1000000000)

enum quantity {
    QUANTITY_COUNT,
    QUANTITY_SIZE,     /* in bytes */
    QUANTITY_RATE,     /* a size, with or without "/s" */
    QUANTITY_SHARE,    /* in billionths of a percent */
    QUANTITY_DURATION, /* in milliseconds */
};

/* Ignores case and the spaces around a unit. -1 if it is malformed, negative or too large. */
int64_t quantity_parse(enum quantity quantity, const char *text);
/* Writes text that reads back exactly. */
void quantity_format(enum quantity quantity, int64_t value, char *text, size_t size);
