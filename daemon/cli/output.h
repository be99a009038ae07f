/* Small things that the commands share: memory, names, numbers and the terminal. */
#pragma once

#include "common/base/error.h"

#include <stdio.h>

/* realloc that ends the command if it fails. */
void *grow(void *memory, size_t count, size_t size);
/* strdup, likewise. */
char *copy_of(const char *text);
/* tsearch, likewise. Returns the tree's element that equals `element`, which may be that one. */
void *find_or_insert(void **tree, void *element, int (*compare)(const void *, const void *));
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

/* Numbers from outside are clamped, and add_numbers keeps them so: no sum of them overflows. */
#define NUMBER_MAX (INT64_MAX / 4)

static inline int64_t clamp_number(int64_t number)
{
    return MAX(0, MIN(number, NUMBER_MAX));
}

static inline int64_t add_numbers(int64_t a, int64_t b)
{
    return MIN(a + b, NUMBER_MAX);
}

bool is_terminal(int fd);
int terminal_columns(int fd);
