/* Between JSON and structures. The rest of the command works on the structures. */
#pragma once

#include "common/base/base.h"

#include <jansson.h>

/* After this, Jansson's constructors never return NULL for want of memory: the command ends. */
void json_fields_setup(void);

enum field_kind {
    FIELD_TEXT,           /* char *, printable and owned by the structure */
    FIELD_TEXT_OR_NULL,   /* the same, and "" is printed as null */
    FIELD_NUMBER,         /* int64_t, clamped */
    FIELD_NUMBER_OR_NULL, /* the same, and 0 is printed as null */
    FIELD_FLAG,           /* bool */
};

/* A member of a structure, which has the same name in JSON. A table ends with an empty row. */
struct field {
    const char *key;
    enum field_kind kind;
    size_t offset;
};

// clang-format off
#define FIELD(type, member, kind) {#member, FIELD_##kind, offsetof(struct type, member)}
// clang-format on

/* `object` may be anything, or NULL: "", 0 and false stand in for what it lacks. */
void fields_read(const struct field *fields, const json_t *object, void *structure);
json_t *fields_write(const struct field *fields, const void *structure);
/* Adds up the FIELD_NUMBERs. */
void fields_add(const struct field *fields, void *sum, const void *structure);
void fields_free(const struct field *fields, void *structure);

/* Clamped, and 0 for anything but a number. */
int64_t number_from_json(const json_t *value);
/* Takes `value`. */
void print_json(json_t *value, bool one_line);
