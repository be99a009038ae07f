#include "daemon/cli/interruption.h"

#include "common/base/base.h"

#include <signal.h>
#include <time.h>

static const int endings[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGPIPE};
static volatile sig_atomic_t noted, noted_at_s;

/* timeout(1) and schedulers signal a process and then its group, so a prompt repeat is no second
 * request. */
static void note(int number)
{
    struct timespec now = {0};
    (void)clock_gettime(CLOCK_MONOTONIC, &now);
    if (!noted) {
        noted_at_s = (sig_atomic_t)now.tv_sec;
        noted = number;
    } else if (now.tv_sec > noted_at_s + 1) {
        (void)signal(number, SIG_DFL);
        (void)raise(number);
    }
}

/* One that is ignored, as under nohup, stays so. */
static void replace(void (*from)(int), void (*to)(int))
{
    struct sigaction wanted = {.sa_handler = to, .sa_flags = SA_RESTART}, now;
    for (size_t i = 0; i < COUNT_OF(endings); i++)
        if (sigaction(endings[i], NULL, &now) == 0 && now.sa_handler == from)
            (void)sigaction(endings[i], &wanted, NULL);
}

void interruption_hold(void)
{
    replace(SIG_DFL, note);
}

bool interruption_came(void)
{
    return noted;
}

void interruption_release(void)
{
    replace(note, SIG_DFL);
    if (noted)
        (void)raise(noted);
}
