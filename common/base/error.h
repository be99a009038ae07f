/* An errno value with a sentence for people. Callers add their context on the way up. */
#pragma once

#include "common/base/base.h"

struct error {
    int code; /* 0 when nothing failed */
    char text[1020];
};

/* Each returns -1, so that a caller can `return error_set(...)`. */
int error_set(struct error *error, int code, const char *format, ...) PRINTF_LIKE(3);
/* Takes the code from errno, and appends ": " and its description. */
int error_system(struct error *error, const char *format, ...) PRINTF_LIKE(2);
/* Puts the context and ": " in front of the text. */
int error_wrap(struct error *error, const char *format, ...) PRINTF_LIKE(2);

/* The static analyser sees one file at a time, and would follow paths on which they return 0. */
#ifdef __clang_analyzer__
static inline int error_returned(int result)
{
    (void)result;
    return -1;
}
#define error_set(...) error_returned(error_set(__VA_ARGS__))
#define error_system(...) error_returned(error_system(__VA_ARGS__))
#define error_wrap(...) error_returned(error_wrap(__VA_ARGS__))
#endif
