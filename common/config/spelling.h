/* Words as people type them. ASCII rules, whatever the job's locale. */
#pragma once

#include "common/base/base.h"

/* The bytes in the white space character at `at`, or 0. No-break spaces count: text that is pasted
 * from a web page has them. */
size_t spelling_space(const char *at);
const char *spelling_skip_spaces(const char *at);
/* Copies `from` without its outer spaces. False if it does not fit. */
bool spelling_trim(char *to, size_t size, const char *from);
/* Equal but for case, and for '-' in place of '_'. */
bool spelling_same(const char *typed, const char *word);
/* The word that `typed` is most likely a slip for, or NULL if none is near. */
const char *spelling_nearest(const char *typed, const char *const *words, size_t count);
