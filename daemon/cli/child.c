#include "daemon/cli/child.h"

#include "common/base/say.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum { CANNOT_EXECUTE = 126, NOT_FOUND = 127 };

static _Noreturn void become(char **command, pid_t parent, const sigset_t *mask,
                             const struct sigaction *on_child)
{
    /* SIGKILL cannot be passed on, so the kernel is asked to do it. */
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && getppid() != parent)
        raise(SIGKILL);
    if (sigaction(SIGCHLD, on_child, NULL) == 0 && sigprocmask(SIG_SETMASK, mask, NULL) == 0)
        execvp(command[0], command);
    say(SAY_ERROR, "cannot run %s: %s", command[0], strerror(errno));
    _exit(errno == ENOENT ? NOT_FOUND : CANNOT_EXECUTE);
}

/* A terminal signals its whole foreground group, and launchers take a second ^C as "abort now".
 * Only its hang-up goes to the session's leader alone. */
static bool child_has_it(const siginfo_t *info)
{
    return info->si_code == SI_KERNEL && info->si_signo != SIGALRM &&
           !(info->si_signo == SIGHUP && getsid(0) == getpid());
}

int child_run(char **command)
{
    static const int taken[] = {SIGCHLD, SIGHUP,  SIGINT,  SIGQUIT, SIGTERM,  SIGUSR1,
                                SIGUSR2, SIGALRM, SIGXCPU, SIGURG,  SIGWINCH, SIGPIPE};
    sigset_t signals, mask;
    sigemptyset(&signals);
    for (size_t i = 0; i < COUNT_OF(taken); i++)
        sigaddset(&signals, taken[i]);
    /* If SIGCHLD were ignored, the child's status would be thrown away. */
    struct sigaction plain = {.sa_handler = SIG_DFL}, on_child;
    if (sigaction(SIGCHLD, &plain, &on_child) < 0 || sigprocmask(SIG_BLOCK, &signals, &mask) < 0)
        return -1;
    pid_t parent = getpid(), child = fork();
    if (child == 0)
        become(command, parent, &mask, &on_child);
    if (child < 0)
        return -1;
    for (;;) {
        siginfo_t info;
        int status, number = sigwaitinfo(&signals, &info);
        if (number < 0 && errno != EINTR)
            return -1;
        pid_t ended = waitpid(child, &status, WNOHANG);
        if (ended != 0)
            return ended < 0 ? -1 : status;
        if (number > 0 && number != SIGCHLD && !child_has_it(&info))
            kill(child, number);
    }
}

int child_mirror(int wait_status)
{
    if (!WIFSIGNALED(wait_status))
        return WEXITSTATUS(wait_status);
    int number = WTERMSIG(wait_status);
    sigset_t only;
    sigemptyset(&only);
    sigaddset(&only, number);
    /* If any of this fails, the shell's convention below is the next best. A core of this process
     * would replace the child's. */
    prctl(PR_SET_DUMPABLE, 0);
    signal(number, SIG_DFL);
    sigprocmask(SIG_UNBLOCK, &only, NULL);
    raise(number);
    return 128 + number;
}
