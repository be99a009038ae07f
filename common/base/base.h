/* Small things that every part uses. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/param.h> /* MIN, MAX, PATH_MAX */
#include <time.h>

#define SPILLWAY_VERSION "0.1.0"

#define KIB (INT64_C(1) << 10)
#define MIB (INT64_C(1) << 20)
#define GIB (INT64_C(1) << 30)

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define PRINTF_LIKE(at) __attribute__((format(printf, at, (at) + 1)))

/* Room for a host name and for a scheduler's job id, with the final NUL. */
enum { HOST_SIZE = 72, JOB_SIZE = 64 };

/* The exit status of `spillway` and `spillwayd`. */
enum exit_status {
    EXIT_DONE = 0,
    EXIT_FAILED = 1, /* failed or held data */
    EXIT_USAGE = 2,  /* usage or configuration */
    EXIT_PENDING = 3,
    EXIT_NO_DAEMON = 4, /* and the spool is not empty */
};

static inline int64_t timespec_ns(struct timespec time)
{
    return (int64_t)time.tv_sec * 1000000000 + time.tv_nsec;
}

static inline int64_t clock_ns(clockid_t clock)
{
    struct timespec time = {0};
    clock_gettime(clock, &time);
    return timespec_ns(time);
}

static inline int64_t now_ns(void)
{
    return clock_ns(CLOCK_MONOTONIC);
}

static inline int64_t now_ms(void)
{
    return now_ns() / 1000000;
}
