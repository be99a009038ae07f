/* Text for people: sizes, durations, and names that may hold any bytes. */
#pragma once

#include "common/base/base.h"

/* Returned by value, so that `text_size(n).text` can stand in a printf call. */
struct short_text {
    char text[32];
};

struct short_text text_size(int64_t bytes);      /* "512 B", "1.2 GiB" */
struct short_text text_duration(double seconds); /* "0.25 s", "42 s", "3 min 20 s", "2 h 05 min" */

/* Copies as much as fits and always ends with a NUL. False if it was cut. */
bool text_copy(char *to, size_t size, const char *from);
/* snprintf that is false if the result was cut. */
bool text_format(char *to, size_t size, const char *format, ...) PRINTF_LIKE(3);

/* Copies `from` as printable UTF-8: each byte of a control character, of a character that reorders
 * text, or of a bad sequence becomes \xNN. Text that it wrote passes unchanged a second time.
 * Four times the length is always room enough. */
void text_escape(char *to, size_t size, const char *from);
