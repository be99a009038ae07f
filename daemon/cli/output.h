/* Small things that the commands share: memory, names, JSON and the terminal. */
#pragma once

#include "common/base/error.h"

#include <jansson.h>

/* After this, Jansson's constructors never return NULL for want of memory: the command ends. */
void output_setup(void);
/* realloc that ends the command if it fails. */
void *grow(void *memory, size_t count, size_t size);
/* False, with a message, if anything written to stdout was lost. */
bool output_flush(void);

/* Returned by value, so that `escaped(name).text` can stand in a printf call. */
struct long_text {
    char text[4 * PATH_MAX];
};

/* Any bytes as printable UTF-8. */
struct long_text escaped(const char *bytes);
/* The same as one word of a shell command, for advice that the user may paste. */
struct long_text quoted(const char *bytes);
int path_absolute(const char *name, char path[PATH_MAX], struct error *error);

/* Fields of an object that may lack them or be NULL: "", 0 and false stand in. Numbers are clamped
 * to 0..NUMBER_MAX, and add_numbers keeps them there, so no sum of them overflows. */
#define NUMBER_MAX (INT64_MAX / 4)
const char *field_text(const json_t *object, const char *key);
int64_t field_number(const json_t *object, const char *key);
bool field_flag(const json_t *object, const char *key);
bool field_is(const json_t *object, const char *key, const char *text);
void set_text(json_t *object, const char *key, const char *bytes);
void set_number(json_t *object, const char *key, int64_t number);

static inline int64_t add_numbers(int64_t a, int64_t b)
{
    return MIN(a + b, NUMBER_MAX);
}

void print_json(const json_t *value, bool one_line);

bool is_terminal(int fd);
int terminal_columns(int fd);
