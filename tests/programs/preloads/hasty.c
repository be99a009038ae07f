/* Preloaded into a job to make its monotonic clock run 30 times as fast, so that a test need not
 * sit through minutes of waiting. */
#include <dlfcn.h>
#include <stdint.h>
#include <time.h>

int clock_gettime(clockid_t clock, struct timespec *time)
{
    enum { SPEED = 30, BILLION = 1000000000 };
    static int (*next)(clockid_t, struct timespec *);
    if (!next)
        next = (int (*)(clockid_t, struct timespec *))dlsym(RTLD_NEXT, "clock_gettime");
    int result = next(clock, time);
    if (result == 0 && clock == CLOCK_MONOTONIC) {
        int64_t nanoseconds = (int64_t)time->tv_nsec * SPEED;
        *time =
            (struct timespec){time->tv_sec * SPEED + nanoseconds / BILLION, nanoseconds % BILLION};
    }
    return result;
}
