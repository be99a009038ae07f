#include "common/config/quantity.h"

#include "common/base/text.h"
#include "common/config/spelling.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>

/* A value is written with the first name of the first unit that divides it, if it is at least
 * `from`: "60s" reads better than "1min". */
static const struct unit {
    enum quantity quantity;
    int64_t factor, from;
    const char *names[7];
} units[] = {
    {QUANTITY_COUNT, 1, 0, {""}},
    {QUANTITY_SHARE, BILLION, 0, {"%"}},
    {QUANTITY_SIZE, INT64_C(1) << 50, 1, {"P", "Pi", "PiB"}},
    {QUANTITY_SIZE, INT64_C(1) << 40, 1, {"T", "Ti", "TiB"}},
    {QUANTITY_SIZE, GIB, 1, {"G", "Gi", "GiB"}},
    {QUANTITY_SIZE, MIB, 1, {"M", "Mi", "MiB"}},
    {QUANTITY_SIZE, 1000000 * BILLION, 1, {"PB"}},
    {QUANTITY_SIZE, 1000 * BILLION, 1, {"TB"}},
    {QUANTITY_SIZE, BILLION, 1, {"GB"}},
    {QUANTITY_SIZE, 1000000, 1, {"MB"}},
    {QUANTITY_SIZE, 1000, 1, {"kB"}},
    {QUANTITY_SIZE, 1024, 1, {"K", "Ki", "KiB"}},
    {QUANTITY_SIZE, 1, 0, {"", "B", "byte", "bytes"}},
    {QUANTITY_DURATION, 86400000, 86400001, {"d", "day", "days"}},
    {QUANTITY_DURATION, 3600000, 3600001, {"h", "hr", "hour", "hours"}},
    {QUANTITY_DURATION, 60000, 60001, {"min", "m", "mins", "minute", "minutes"}},
    {QUANTITY_DURATION, 1000, 0, {"s", "", "sec", "secs", "second", "seconds"}},
    {QUANTITY_DURATION, 1, 0, {"ms", "msec"}},
};

static bool measures(const struct unit *unit, enum quantity quantity)
{
    return unit->quantity == (quantity == QUANTITY_RATE ? QUANTITY_SIZE : quantity);
}

/* The factor of the unit that is all the rest of `text`, or 0. */
static int64_t read_unit(enum quantity quantity, const char *text)
{
    char name[16] = "";
    for (size_t used = 0; *(text = spelling_skip_spaces(text)); name[used++] = *text++) {
        if (used + 1 == sizeof name)
            return 0;
    }
    char *per = strchrnul(name, '/');
    if (quantity == QUANTITY_RATE && (spelling_same(per, "/s") || spelling_same(per, "/sec")))
        *per = '\0';
    for (const struct unit *unit = units; unit < units + COUNT_OF(units); unit++) {
        for (size_t i = 0; measures(unit, quantity) && unit->names[i]; i++) {
            if (spelling_same(name, unit->names[i]))
                return unit->factor;
        }
    }
    return 0;
}

int64_t quantity_parse(enum quantity quantity, const char *text)
{
    int64_t whole = 0, billionths = 0;
    const char *at = spelling_skip_spaces(text);
    at += *at == '+';
    if (!isdigit((unsigned char)at[*at == '.']))
        return -1;
    while (isdigit((unsigned char)*at)) {
        if (__builtin_mul_overflow(whole, 10, &whole) ||
            __builtin_add_overflow(whole, *at++ - '0', &whole))
            return -1;
        if (strspn(at + spelling_space(at), "0123456789") == 3) /* "1 048 576", but not "1 5" */
            at += spelling_space(at);
    }
    bool has_point = *at == '.';
    at += has_point;
    for (int64_t weight = BILLION / 10; isdigit((unsigned char)*at); weight /= 10)
        billionths += (*at++ - '0') * weight;

    int64_t factor = read_unit(quantity, at);
    /* With no unit, "1.024" is more likely a thousand than a part of a byte. */
    if (!factor || (has_point && factor == 1 && quantity != QUANTITY_DURATION))
        return -1;
    /* Rounded up, so that a small value never becomes the special value 0. */
    int64_t part =
        factor / BILLION * billionths + (factor % BILLION * billionths + BILLION - 1) / BILLION;
    if (__builtin_mul_overflow(whole, factor, &whole) ||
        __builtin_add_overflow(whole, part, &whole))
        return -1;
    return whole;
}

void quantity_format(enum quantity quantity, int64_t value, char *text, size_t size)
{
    if (quantity == QUANTITY_SHARE) {
        int64_t part = value % BILLION;
        int digits = 9;
        for (; digits > 0 && part % 10 == 0; digits--)
            part /= 10;
        text_format(text, size, "%" PRId64 "%s%.*" PRId64 "%%", value / BILLION, digits ? "." : "",
                    digits, part);
        return;
    }
    const struct unit *unit = units;
    while (!measures(unit, quantity) || value % unit->factor || MAX(value, 0) < unit->from)
        unit++;
    text_format(text, size, "%" PRId64 "%s", value / unit->factor, unit->names[0]);
}
