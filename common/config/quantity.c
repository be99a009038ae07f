#include "common/config/quantity.h"

#include "common/base/text.h"
#include "common/config/spelling.h"

#include <inttypes.h>
#include <string.h>

#define BILLION INT64_C(1000000000)

struct number {
    int64_t whole;
    int64_t billionths;
    bool has_point;
    char unit[16]; /* what follows, in lower case and without spaces */
};

static bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

static const char *skip_spaces(const char *at)
{
    while (spelling_space(at))
        at += spelling_space(at);
    return at;
}

/* Steps over the space in "1 048 576", but not over the one in "1 5". */
static const char *skip_group_space(const char *at)
{
    const char *next = at + spelling_space(at);
    return strspn(next, "0123456789") == 3 ? next : at;
}

static bool read_unit(const char *at, struct number *number)
{
    size_t used = 0;
    for (at = skip_spaces(at); *at; at = skip_spaces(at + 1)) {
        if (used + 1 == sizeof number->unit)
            return false;
        number->unit[used++] = spelling_lower(*at);
    }
    return true;
}

static bool read_number(const char *text, struct number *number)
{
    *number = (struct number){0};
    const char *at = skip_spaces(text);
    at += *at == '+';
    if (!is_digit(at[*at == '.']))
        return false;
    for (; is_digit(*at); at = skip_group_space(at + 1)) {
        if (__builtin_mul_overflow(number->whole, 10, &number->whole) ||
            __builtin_add_overflow(number->whole, *at - '0', &number->whole))
            return false;
    }
    number->has_point = *at == '.';
    if (number->has_point) {
        int64_t weight = BILLION / 10;
        for (at++; is_digit(*at); at++, weight /= 10)
            number->billionths += (*at - '0') * weight;
    }
    return read_unit(at, number);
}

/* number * factor, rounded up, so that a small value never becomes the special value 0. */
static bool scale(const struct number *number, int64_t factor, int64_t *result)
{
    int64_t part = factor / BILLION * number->billionths +
                   (factor % BILLION * number->billionths + BILLION - 1) / BILLION;
    int64_t total;
    if (__builtin_mul_overflow(number->whole, factor, &total) ||
        __builtin_add_overflow(total, part, &total))
        return false;
    *result = total;
    return true;
}

static bool is_one_of(const char *unit, const char *const *names)
{
    while (*names && strcmp(unit, *names) != 0)
        names++;
    return *names != NULL;
}

static bool scale_size(const struct number *number, int64_t *bytes)
{
    static const char prefixes[] = "kmgtp";
    const char *unit = number->unit;
    /* With no unit, "1.024" is more likely a thousand than a part of a byte. */
    if (is_one_of(unit, (const char *const[]){"", "b", "byte", "bytes", NULL}))
        return !number->has_point && scale(number, 1, bytes);
    const char *prefix = strchr(prefixes, unit[0]);
    bool decimal = strcmp(unit + 1, "b") == 0;
    if (!prefix || !(decimal || is_one_of(unit + 1, (const char *const[]){"", "i", "ib", NULL})))
        return false;
    int64_t factor = 1;
    for (const char *at = prefixes; at <= prefix; at++)
        factor *= decimal ? 1000 : 1024;
    return scale(number, factor, bytes);
}

bool quantity_parse_count(const char *text, int64_t *count)
{
    struct number number;
    return read_number(text, &number) && !number.has_point && !number.unit[0] &&
           scale(&number, 1, count);
}

bool quantity_parse_size(const char *text, int64_t *bytes)
{
    struct number number;
    return read_number(text, &number) && scale_size(&number, bytes);
}

bool quantity_parse_rate(const char *text, int64_t *bytes_a_second)
{
    struct number number;
    if (!read_number(text, &number))
        return false;
    char *per = strchr(number.unit, '/');
    if (per && is_one_of(per, (const char *const[]){"/s", "/sec", NULL}))
        *per = '\0';
    return scale_size(&number, bytes_a_second);
}

bool quantity_parse_percent(const char *text, double *percent)
{
    struct number number;
    int64_t billionths;
    if (!read_number(text, &number) || strcmp(number.unit, "%") != 0 ||
        !scale(&number, BILLION, &billionths) || billionths > 100 * BILLION)
        return false;
    *percent = (double)billionths / (double)BILLION;
    return true;
}

/* Largest first. The first name is the one that is written. */
static const struct {
    int64_t milliseconds;
    const char *names[7];
} time_units[] = {
    {86400000, {"d", "day", "days"}},
    {3600000, {"h", "hr", "hour", "hours"}},
    {60000, {"min", "m", "mins", "minute", "minutes"}},
    {1000, {"s", "", "sec", "secs", "second", "seconds"}},
    {1, {"ms", "msec"}},
};

bool quantity_parse_duration(const char *text, int64_t *milliseconds)
{
    struct number number;
    if (!read_number(text, &number))
        return false;
    for (size_t i = 0; i < COUNT_OF(time_units); i++) {
        if (is_one_of(number.unit, time_units[i].names))
            return scale(&number, time_units[i].milliseconds, milliseconds);
    }
    return false;
}

void quantity_format_size(int64_t bytes, char *text, size_t size)
{
    static const char *const binary[] = {"", "K", "M", "G", "T", "P"};
    static const char *const decimal[] = {"", "kB", "MB", "GB", "TB", "PB"};
    int64_t base = bytes % 1000 == 0 && bytes % MIB != 0 ? 1000 : 1024;
    size_t unit = 0;
    for (; bytes != 0 && bytes % base == 0 && unit + 1 < COUNT_OF(binary); unit++)
        bytes /= base;
    text_format(text, size, "%" PRId64 "%s", bytes, base == 1000 ? decimal[unit] : binary[unit]);
}

void quantity_format_percent(double percent, char *text, size_t size)
{
    int64_t billionths = (int64_t)(percent * (double)BILLION + 0.5);
    int64_t part = billionths % BILLION;
    int digits = 9;
    for (; digits > 0 && part % 10 == 0; digits--)
        part /= 10;
    text_format(text, size, "%" PRId64 "%s%.*" PRId64 "%%", billionths / BILLION, digits ? "." : "",
                digits, part);
}

void quantity_format_duration(int64_t milliseconds, char *text, size_t size)
{
    size_t i = 0;
    /* "60s" reads better than "1min". */
    while (milliseconds % time_units[i].milliseconds != 0 ||
           (time_units[i].milliseconds > 1000 && milliseconds <= time_units[i].milliseconds))
        i++;
    text_format(text, size, "%" PRId64 "%s", milliseconds / time_units[i].milliseconds,
                time_units[i].names[0]);
}
