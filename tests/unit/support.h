/* cmocka, and what several unit tests need: a folder of their own, files, and captured stderr. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "common/base/error.h"
#include "common/base/text.h"

#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Like assert_true, but the static analyser knows that the test ends there. */
#define require(condition)                      \
    do {                                        \
        if (!(condition)) {                     \
            fail_msg("not so: %s", #condition); \
            abort();                            \
        }                                       \
    } while (0)

#define assert_contains(text, part)                          \
    do {                                                     \
        if (!strstr(text, part))                             \
            fail_msg("\"%s\" is not in \"%s\"", part, text); \
    } while (0)

/* A test that runs in an empty working directory, with no SPILLWAY_ variables. */
#define scratch_test(name) cmocka_unit_test_setup_teardown(name, scratch_enter, scratch_leave)

static inline void clear_spillway_variables(void)
{
    for (char **at = environ; *at;) {
        char name[256];
        text_format(name, sizeof name, "%.*s", (int)strcspn(*at, "="), *at);
        at = strncmp(name, "SPILLWAY_", 9) == 0 && unsetenv(name) == 0 ? environ : at + 1;
    }
}

static inline int scratch_enter(void **state)
{
    static char path[PATH_MAX];
    const char *parent = getenv("TMPDIR");
    text_format(path, sizeof path, "%s/spillway-unit.XXXXXX", parent ? parent : "/tmp");
    *state = path;
    clear_spillway_variables();
    return mkdtemp(path) ? chdir(path) : -1;
}

static inline int scratch_remove(const char *path, const struct stat *status, int type,
                                 struct FTW *walk)
{
    (void)status, (void)type, (void)walk;
    return remove(path);
}

static inline int scratch_leave(void **state)
{
    return chdir("/") < 0 ? -1 : nftw(*state, scratch_remove, 16, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
}

static inline void put_file(const char *path, const char *text)
{
    FILE *file = fopen(path, "w");
    require(file);
    assert_int_not_equal(fputs(text, file), EOF);
    assert_int_equal(fclose(file), 0);
}

/* The text lasts until the next call. */
static inline char *get_file(const char *path)
{
    static char text[64 * 1024];
    FILE *file = fopen(path, "r");
    require(file);
    text[fread(text, 1, sizeof text - 1, file)] = '\0';
    assert_true(feof(file));
    assert_int_equal(fclose(file), 0);
    return text;
}

/* Sends stderr to a file in the working directory, until capture_end returns what it holds. */
static inline int capture_start(void)
{
    int saved = dup(STDERR_FILENO), fd = open("stderr", O_WRONLY | O_CREAT | O_TRUNC, 0600);
    require(saved >= 0 && fd >= 0 && dup2(fd, STDERR_FILENO) >= 0 && close(fd) == 0);
    return saved;
}

static inline char *capture_end(int saved)
{
    require(dup2(saved, STDERR_FILENO) >= 0 && close(saved) == 0);
    return get_file("stderr");
}

static inline int count_lines(const char *text)
{
    int lines = 0;
    for (; *text; text++)
        lines += *text == '\n';
    return lines;
}

/* A number below `limit`, from a sequence that depends only on the seed in *state. */
static inline int64_t random_below(uint64_t *state, int64_t limit)
{
    *state = *state * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
    return (int64_t)((*state >> 24) % (uint64_t)limit);
}

static inline void flip_bit(void *block, size_t bit)
{
    ((unsigned char *)block)[bit / 8] ^= 1U << bit % 8;
}

/* For a call that returns -1 and fills the file's `error`. */
#define assert_fails(call, expected)            \
    do {                                        \
        assert_int_equal(call, -1);             \
        assert_int_equal(error.code, expected); \
    } while (0)
