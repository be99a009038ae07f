/* Numbers with units, as people write them. Independent of the locale, which belongs to the job.
 * Each parser ignores case and the spaces around a unit, and is false for anything that is
 * malformed, negative or too large. Each formatter writes text that reads back exactly. */
#pragma once

#include "common/base/base.h"

bool quantity_parse_count(const char *text, int64_t *count);
/* K, M, G, T, P and KiB... are powers of 1024; kB, MB... of 1000. */
bool quantity_parse_size(const char *text, int64_t *bytes);
/* A size, with or without "/s". */
bool quantity_parse_rate(const char *text, int64_t *bytes_a_second);
/* "0%" to "100%". */
bool quantity_parse_percent(const char *text, double *percent);
/* In ms, s, min, h or d; seconds if there is no unit. Rounds up to a millisecond. */
bool quantity_parse_duration(const char *text, int64_t *milliseconds);

void quantity_format_size(int64_t bytes, char *text, size_t size);
void quantity_format_percent(double percent, char *text, size_t size);
void quantity_format_duration(int64_t milliseconds, char *text, size_t size);
