#include "common/base/text.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

struct short_text text_size(int64_t bytes)
{
    static const char *const units[] = {"KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
    struct short_text out;
    if (bytes < KIB) {
        text_format(out.text, sizeof out.text, "%" PRId64 " B", bytes);
        return out;
    }
    double value = (double)bytes / 1024;
    size_t unit = 0;
    for (; value >= 1023.95 && unit + 1 < COUNT_OF(units); unit++)
        value /= 1024;
    text_format(out.text, sizeof out.text, "%.1f %s", value, units[unit]);
    return out;
}

struct short_text text_duration(double seconds)
{
    struct short_text out;
    long whole = seconds < 1e9 ? (long)(seconds + 0.5) : 1000000000;
    if (seconds < 9.995)
        text_format(out.text, sizeof out.text, "%.2f s", seconds);
    else if (whole < 120)
        text_format(out.text, sizeof out.text, "%ld s", whole);
    else if (whole < 3600)
        text_format(out.text, sizeof out.text, "%ld min %02ld s", whole / 60, whole % 60);
    else
        text_format(out.text, sizeof out.text, "%ld h %02ld min", whole / 3600, whole / 60 % 60);
    return out;
}

bool text_copy(char *to, size_t size, const char *from)
{
    size_t length = strnlen(from, size - 1);
    memcpy(to, from, length);
    to[length] = '\0';
    return from[length] == '\0';
}

bool text_format(char *to, size_t size, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(to, size, format, arguments);
    va_end(arguments);
    return length >= 0 && (size_t)length < size;
}

/* The length of the printable character at `at`, or 0. */
static size_t printable_length(const unsigned char *at)
{
    static const uint32_t smallest[] = {0, 0, 0xa0, 0x800, 0x10000};
    if (*at < 0x80)
        return *at >= 0x20 && *at != 0x7f;
    if (*at < 0xc0 || *at >= 0xf8)
        return 0;
    size_t length = *at >= 0xf0 ? 4 : *at >= 0xe0 ? 3 : 2;
    uint32_t point = *at & (0xffU >> (length + 1));
    for (size_t i = 1; i < length; i++) {
        if ((at[i] & 0xc0) != 0x80)
            return 0;
        point = point << 6 | (at[i] & 0x3f);
    }
    bool valid = point >= smallest[length] && point <= 0x10ffff && (point >> 11) != 0x1b;
    bool reorders = (point >= 0x2028 && point <= 0x202e) || (point >= 0x2066 && point <= 0x2069);
    return valid && !reorders ? length : 0;
}

void text_escape(char *to, size_t size, const char *from)
{
    const unsigned char *at = (const unsigned char *)from;
    size_t used = 0;
    while (*at) {
        size_t length = printable_length(at);
        if (used + (length ? length : 4) >= size)
            break;
        if (length)
            memcpy(to + used, at, length);
        else
            text_format(to + used, 5, "\\x%02x", *at);
        used += length ? length : 4;
        at += length ? length : 1;
    }
    to[used] = '\0';
}
