#include "daemon/keeper/process.h"

#include "common/base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum { SHORT_LIFE_MS = 1000, FIRST_DELAY_MS = 5, LONGEST_DELAY_MS = 5000, MOST_STRIKES = 16 };

void process_close_from(int first)
{
#ifdef SYS_close_range
    if (syscall(SYS_close_range, first, ~0U, 0) == 0)
        return;
#endif
    for (long fd = first, end = sysconf(_SC_OPEN_MAX); fd < end; fd++)
        close((int)fd);
}

int process_fill_standard_streams(struct error *error)
{
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDWR) < 0)
            return error_system(error, "cannot open /dev/null");
    return 0;
}

int process_leave_directory(struct error *error)
{
    const char *config = getenv("SPILLWAY_CONFIG");
    char here[PATH_MAX], absolute[PATH_MAX];
    if (config && *config && *config != '/' && getcwd(here, sizeof here) &&
        text_format(absolute, sizeof absolute, "%s/%s", here, config) &&
        setenv("SPILLWAY_CONFIG", absolute, 1) < 0)
        return error_system(error, "cannot set SPILLWAY_CONFIG");
    return chdir("/") < 0 ? error_system(error, "cannot enter /") : 0;
}

void process_reset_signals(void)
{
    /* The numbers that refuse are those that cannot have been changed either. */
    for (int number = 1; number < NSIG; number++)
        (void)signal(number, number == SIGPIPE ? SIG_IGN : SIG_DFL);
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
}

int process_watch_signals(struct error *error)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGCHLD);
    sigaddset(&set, SIGHUP);
    sigaddset(&set, SIGINT);
    sigaddset(&set, SIGTERM);
    sigprocmask(SIG_BLOCK, &set, NULL);
    int fd = signalfd(-1, &set, SFD_NONBLOCK | SFD_CLOEXEC);
    return fd < 0 ? error_system(error, "cannot watch for signals") : fd;
}

int process_next_signal(int fd)
{
    struct signalfd_siginfo info;
    return read(fd, &info, sizeof info) == sizeof info ? (int)info.ssi_signo : 0;
}

struct ending process_ending(int status)
{
    struct ending ending;
    if (WIFSIGNALED(status))
        text_format(ending.text, sizeof ending.text, "was killed by signal %d (%s)",
                    WTERMSIG(status), strsignal(WTERMSIG(status)));
    else
        text_format(ending.text, sizeof ending.text, "exited with status %d", WEXITSTATUS(status));
    return ending;
}

int64_t process_back_off(int *strikes, int64_t lived_ms)
{
    *strikes = lived_ms < SHORT_LIFE_MS ? MIN(*strikes + 1, MOST_STRIKES) : 0;
    return *strikes <= 1 ? 0 : MIN((int64_t)FIRST_DELAY_MS << (*strikes - 1), LONGEST_DELAY_MS);
}
