#include "daemon/cli/json_fields.h"

#include "daemon/cli/output.h"

#include <stdlib.h>

static void *allocate(size_t size)
{
    return grow(NULL, 1, size);
}

void json_fields_setup(void)
{
    json_set_alloc_funcs(allocate, free);
}

int64_t number_from_json(const json_t *value)
{
    if (!json_is_real(value))
        return clamp_number(json_integer_value(value));
    double real = json_real_value(value);
    return real <= 0 ? 0 : real >= (double)NUMBER_MAX ? NUMBER_MAX : (int64_t)real;
}

static bool is_text(const struct field *field)
{
    return field->kind == FIELD_TEXT || field->kind == FIELD_TEXT_OR_NULL;
}

static void *member(const struct field *field, const void *structure)
{
    return (char *)structure + field->offset;
}

void fields_read(const struct field *fields, const json_t *object, void *structure)
{
    for (const struct field *field = fields; field->key; field++) {
        const json_t *value = json_object_get(object, field->key);
        void *to = member(field, structure);
        if (is_text(field))
            *(char **)to =
                copy_of(json_is_string(value) ? escaped(json_string_value(value)).text : "");
        else if (field->kind == FIELD_FLAG)
            *(bool *)to = json_is_true(value);
        else
            *(int64_t *)to = number_from_json(value);
    }
}

static json_t *value_of(const struct field *field, const void *from)
{
    if (field->kind == FIELD_FLAG)
        return json_boolean(*(const bool *)from);
    if (is_text(field)) {
        const char *text = *(char *const *)from;
        return *text || field->kind == FIELD_TEXT ? json_string(text) : json_null();
    }
    int64_t number = *(const int64_t *)from;
    return number || field->kind == FIELD_NUMBER ? json_integer(number) : json_null();
}

json_t *fields_write(const struct field *fields, const void *structure)
{
    json_t *object = json_object();
    for (const struct field *field = fields; field->key; field++)
        json_object_set_new(object, field->key, value_of(field, member(field, structure)));
    return object;
}

void fields_add(const struct field *fields, void *sum, const void *structure)
{
    for (const struct field *field = fields; field->key; field++) {
        if (field->kind != FIELD_NUMBER)
            continue;
        int64_t *to = member(field, sum);
        *to = add_numbers(*to, *(const int64_t *)member(field, structure));
    }
}

void fields_free(const struct field *fields, void *structure)
{
    for (const struct field *field = fields; field->key; field++)
        if (is_text(field))
            free(*(char **)member(field, structure));
}

void print_json(json_t *value, bool one_line)
{
    /* A failure shows in ferror(stdout), which output_flush reads. */
    json_dumpf(value, stdout, one_line ? JSON_COMPACT : JSON_INDENT(2));
    putchar('\n');
    json_decref(value);
}
