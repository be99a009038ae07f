/* Keeps the calls of the current seed, and prints them on a difference, a crash or a hang. */
#include "tests/programs/mpi/model/model.h"

#include <execinfo.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum { SECONDS_FOR_A_CALL = 70 }; /* a little more than Spillway's own timeout */

static char text[MIB], ending[64];
static size_t used;
static bool echoing;

static void put(const char *string)
{
    for (size_t left = strlen(string); left;) {
        ssize_t done = write(STDERR_FILENO, string, left);
        if (done <= 0)
            return;
        string += done;
        left -= (size_t)done;
    }
}

static _Noreturn void give_up(const char *why)
{
    put(echoing ? "" : text);
    put(ending);
    put(why);
    put("\n");
    _exit(1);
}

static void on_signal(int number)
{
    void *frames[32];
    // NOLINTNEXTLINE(bugprone-signal-handler): neither allocates after trace_start's first call
    backtrace_symbols_fd(frames, backtrace(frames, COUNT_OF(frames)), STDERR_FILENO);
    give_up(number == SIGALRM ? "the last call hangs" : "the last call crashed");
}

void trace_start(int rank, long seed, bool echo)
{
    static const int signals[] = {SIGALRM, SIGSEGV, SIGBUS, SIGFPE, SIGABRT};
    void *frame;
    backtrace(&frame, 1); /* Its first call allocates, which a handler must not. */
    for (size_t i = 0; i < COUNT_OF(signals); i++)
        signal(signals[i], on_signal);
    snprintf(ending, sizeof(ending), "FAILED: seed %ld, rank %d: ", seed, rank);
    echoing = echo && rank == 0;
    used = 0;
    trace("seed %ld", seed);
}

void trace(const char *format, ...)
{
    alarm(SECONDS_FOR_A_CALL);
    char *line = text + used;
    size_t room = sizeof(text) - used;
    if (room < 3)
        return;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, room - 1, format, arguments);
    va_end(arguments);
    used += strlen(line);
    text[used++] = '\n';
    text[used] = '\0';
    if (echoing)
        put(line);
}

void fail(const char *format, ...)
{
    char why[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(why, sizeof(why), format, arguments);
    va_end(arguments);
    give_up(why);
}

void check_call(int code, const char *call)
{
    char cause[MPI_MAX_ERROR_STRING];
    int length;
    if (code == MPI_SUCCESS)
        return;
    MPI_Error_string(code, cause, &length);
    fail("%s: %s", call, cause);
}

void check_equal(int64_t got, int64_t expected, const char *what)
{
    if (got != expected)
        fail("%s is %ld, not %ld", what, (long)got, (long)expected);
}
