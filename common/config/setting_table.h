/* The rows of the settings table, for the code that reads and writes values. */
#pragma once

#include "common/config/settings.h"

/* How a value is written, and so the type of its field in struct settings. */
enum setting_kind {
    KIND_SWITCH,   /* bool */
    KIND_WORD,     /* an enum, in the order of `words` */
    KIND_PATH,     /* char[PATH_MAX] */
    KIND_COUNT,    /* int */
    KIND_AMOUNT,   /* struct amount */
    KIND_RATE,     /* int64_t */
    KIND_DURATION, /* int64_t */
};

struct setting_row {
    struct setting_info info;
    enum setting_kind kind;
    size_t offset;
    const char *words[5]; /* ends with NULL */
    int64_t least, most;  /* of a count or a duration; an amount has only a least */
};

const struct setting_row *setting_row(enum setting setting);

/* Fails with a message that suggests the nearest of `keys`, or else lists them. */
int setting_unknown_key(const char *key, const char *const *keys, size_t count,
                        struct error *error);
