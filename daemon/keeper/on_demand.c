/* The keeper that a job starts. Three processes take part:
 *
 *   starter  what the job spawned. It waits for one verdict from the keeper, and exits.
 *   keeper   detached. It holds keeper.lock, so racing starters have one winner. It copies the
 *            daemon's stderr into daemon.log, which it keeps small, and otherwise sleeps.
 *   daemon   forked by the keeper, and again after each crash.
 *
 * The keeper leaves when the daemon exits cleanly, when its folder is gone, when it is told to
 * stop, or when daemons keep failing before they listen. The next job then starts another. */
#include "common/base/say.h"
#include "common/base/sys.h"
#include "common/base/text.h"
#include "common/ipc/folder.h"
#include "common/ipc/job_folder.h"
#include "common/ipc/keeper_link.h"
#include "daemon/keeper/keeper.h"
#include "daemon/keeper/process.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/mempolicy.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define OLDER_MESSAGES "daemon.old.log"
enum { MESSAGES_LIMIT = 1 << 20, MOST_FALSE_STARTS = 10, READY_FD = 3 };

struct keeper {
    const char *path;
    daemon_main *run;
    int folder, lock, signals;
    int verdict; /* to the starter; -1 once given */
    bool stopping;

    /* The present daemon. */
    pid_t pid;
    int ready, messages; /* pipes from it */
    bool listened;
    char last_words[1024];
};

static void give_verdict(struct keeper *keeper, const struct error *verdict)
{
    if (keeper->verdict >= 0 && write(keeper->verdict, verdict, sizeof *verdict) < 0)
        say(SAY_DEBUG, "the starter has left: %s", strerror(errno));
    sys_close(&keeper->verdict);
}

/* Makes daemon.log this process's stderr. A full disk must not stop the daemon, so a failure only
 * costs the messages. */
static void open_messages(const struct keeper *keeper)
{
    int fd = openat(keeper->folder, FOLDER_MESSAGES,
                    O_WRONLY | O_CREAT | O_APPEND | O_NOFOLLOW | O_CLOEXEC, 0600);
    if (fd >= 0)
        (void)dup2(fd, STDERR_FILENO);
    sys_close(&fd);
}

static void bound_messages(const struct keeper *keeper)
{
    struct stat status;
    if (fstat(STDERR_FILENO, &status) < 0 || status.st_size < MESSAGES_LIMIT)
        return;
    if (renameat(keeper->folder, FOLDER_MESSAGES, keeper->folder, OLDER_MESSAGES) == 0 ||
        errno == ENOENT)
        open_messages(keeper);
}

static void copy_messages(struct keeper *keeper)
{
    /* As large as the pipe, so that it always ends with a whole line. */
    static char text[(1 << 16) + 1];
    ssize_t size = read(keeper->messages, text, sizeof text - 1);
    if (size <= 0) {
        sys_close(&keeper->messages);
        return;
    }
    while (write(STDERR_FILENO, text, (size_t)size) < 0 && errno == EINTR)
        continue;
    bound_messages(keeper);

    text[size - (text[size - 1] == '\n')] = '\0';
    const char *line = strrchr(text, '\n');
    const char *stamp_end = strstr(line ? line : text, "]: ");
    if (stamp_end)
        text_copy(keeper->last_words, sizeof keeper->last_words, stamp_end + 3);
}

static int run_daemon(const struct keeper *keeper, int ready, int messages)
{
    if (dup2(messages, STDERR_FILENO) < 0 || dup2(ready, READY_FD) < 0)
        return DAEMON_CANNOT_START;
    process_close_from(READY_FD + 1);
    process_reset_signals();
    return keeper->run(keeper->path, READY_FD);
}

static int start_daemon(struct keeper *keeper, struct error *error)
{
    int ready[2] = {-1, -1}, messages[2] = {-1, -1};
    keeper->listened = false;
    keeper->last_words[0] = '\0';
    keeper->pid = pipe(ready) < 0 || pipe(messages) < 0 ? -1 : fork();
    if (keeper->pid == 0)
        exit(run_daemon(keeper, ready[1], messages[1]));
    sys_close(&ready[1]);
    sys_close(&messages[1]);
    keeper->ready = ready[0];
    keeper->messages = messages[0];
    if (keeper->pid > 0)
        return 0;
    sys_close(&keeper->ready);
    sys_close(&keeper->messages);
    return error_system(error, "cannot start a daemon");
}

static void take_signals(struct keeper *keeper)
{
    for (int number; (number = process_next_signal(keeper->signals));) {
        if (number == SIGCHLD)
            continue;
        /* A scheduler may warn more than once, and sends the SIGKILL itself. */
        bool at_once = keeper->stopping && number != SIGHUP && !*sys_job_id();
        if (keeper->pid > 0)
            kill(keeper->pid, at_once ? SIGKILL : number);
        keeper->stopping |= number != SIGHUP;
    }
}

/* Returns the daemon's status. Its end of `messages` closes when it ends. */
static int watch_daemon(struct keeper *keeper)
{
    while (keeper->messages >= 0) {
        struct pollfd watched[] = {{keeper->signals, POLLIN, 0},
                                   {keeper->ready, POLLIN, 0},
                                   {keeper->messages, POLLIN, 0}};
        if (poll(watched, COUNT_OF(watched), -1) < 0)
            continue;
        take_signals(keeper);
        if (watched[1].revents) {
            char byte;
            keeper->listened = read(keeper->ready, &byte, 1) == 1;
            sys_close(&keeper->ready);
            if (keeper->listened)
                give_verdict(keeper, &(struct error){0});
        }
        if (watched[2].revents)
            copy_messages(keeper);
    }
    sys_close(&keeper->ready);
    int status = 0;
    while (waitpid(keeper->pid, &status, 0) < 0 && errno == EINTR)
        continue;
    keeper->pid = 0;
    return status;
}

static void rest(struct keeper *keeper, int64_t delay_ms)
{
    for (int64_t end = now_ms() + delay_ms, left = delay_ms; left > 0 && !keeper->stopping;
         left = end - now_ms())
        if (poll(&(struct pollfd){keeper->signals, POLLIN, 0}, 1, (int)left) > 0)
            take_signals(keeper);
}

static bool folder_is_still_ours(const struct keeper *keeper)
{
    char path[PATH_MAX];
    struct stat held, named;
    return text_format(path, sizeof path, "%s/%s", keeper->path, FOLDER_KEEPER_LOCK) &&
           fstat(keeper->lock, &held) == 0 && lstat(path, &named) == 0 &&
           held.st_dev == named.st_dev && held.st_ino == named.st_ino;
}

static int keep(struct keeper *keeper, struct error *error)
{
    int strikes = 0, false_starts = 0;
    do {
        int64_t started_ms = now_ms();
        if (start_daemon(keeper, error) < 0)
            return -1;
        int status = watch_daemon(keeper);
        if (WIFEXITED(status) &&
            (WEXITSTATUS(status) == EXIT_DONE || WEXITSTATUS(status) == DAEMON_ALREADY_RUNS))
            return 0;
        /* A job that waits is better off with the cause now than with more attempts. */
        if (WIFEXITED(status) && keeper->verdict >= 0 && *keeper->last_words)
            return error_set(error, EIO, "%s", keeper->last_words);
        false_starts = keeper->listened ? 0 : false_starts + 1;
        if (false_starts == MOST_FALSE_STARTS)
            return error_set(error, EIO, "the daemon %s before it listened, %d times in a row",
                             process_ending(status).text, false_starts);
        say(SAY_WARN, "the daemon %s%s", process_ending(status).text,
            keeper->stopping ? "" : "; starting another");
        bound_messages(keeper);
        rest(keeper, process_back_off(&strikes, now_ms() - started_ms));
    } while (!keeper->stopping && folder_is_still_ours(keeper));
    return 0;
}

/* A rank may be bound to one core and one memory node. The kernel cuts the full mask down to the
 * job's cpuset; where it refuses, the daemon is only slower. */
static void drop_binding(void)
{
    cpu_set_t all[16];
    memset(all, 0xff, sizeof all);
    (void)sched_setaffinity(0, sizeof all, all);
    (void)syscall(SYS_set_mempolicy, MPOL_DEFAULT, NULL, 0);
}

/* They were meant for the program, and later ones may use this daemon. job_folder.h deals with the
 * hard limits. */
static void drop_soft_limits(void)
{
    static const int resources[] = {RLIMIT_FSIZE, RLIMIT_AS, RLIMIT_DATA, RLIMIT_CPU, RLIMIT_NPROC};
    for (size_t i = 0; i < COUNT_OF(resources); i++) {
        struct rlimit limit;
        if (getrlimit(resources[i], &limit) == 0)
            (void)setrlimit(resources[i], &(struct rlimit){limit.rlim_max, limit.rlim_max});
    }
}

static int detach_and_keep(struct keeper *keeper, struct error *error)
{
    int null = open("/dev/null", O_RDWR);
    if (null < 0 || setsid() < 0 || dup2(null, STDIN_FILENO) < 0 || dup2(null, STDOUT_FILENO) < 0 ||
        dup2(null, STDERR_FILENO) < 0)
        return error_system(error, "cannot detach");
    sys_close(&null);
    drop_binding();
    drop_soft_limits();
    if (process_leave_directory(error) < 0 || (keeper->signals = process_watch_signals(error)) < 0)
        return -1;
    keeper->lock = folder_lock(keeper->folder, FOLDER_KEEPER_LOCK);
    if (keeper->lock < 0 && errno == EWOULDBLOCK)
        return 0;
    if (keeper->lock < 0)
        return error_system(error, "cannot lock %s/%s", keeper->path, FOLDER_KEEPER_LOCK);
    if (job_folder_serve(keeper->path, error) < 0)
        return -1;
    say_setup("spillwayd", SAY_WARN, SAY_STAMPED);
    open_messages(keeper);
    return keep(keeper, error);
}

static int start_keeper(const char *given, daemon_main *run, struct error *error)
{
    char path[PATH_MAX];
    int verdict[2];
    process_close_from(STDERR_FILENO + 1);
    process_reset_signals();
    if (process_fill_standard_streams(error) < 0)
        return -1;
    struct keeper keeper = {.path = *given == '/' ? given : path, .run = run};
    if ((keeper.folder = folder_open(given, true, error)) < 0)
        return -1;
    if (*given != '/' && sys_path_of(keeper.folder, path) < 0)
        return error_system(error, "cannot resolve %s", given);
    pid_t pid = pipe(verdict) < 0 ? -1 : fork();
    if (pid < 0)
        return error_system(error, "cannot start a keeper");
    if (pid == 0) {
        close(verdict[0]);
        keeper.verdict = verdict[1];
        if (detach_and_keep(&keeper, error) < 0)
            say(SAY_ERROR, "the keeper gives up: %s", error->text);
        give_verdict(&keeper, error);
        exit(error->code ? EXIT_FAILED : EXIT_DONE);
    }
    close(verdict[1]);
    if (read(verdict[0], error, sizeof *error) != sizeof *error)
        return error_set(error, EIO, "the keeper ended before a daemon listened in %s", given);
    return error->code ? -1 : 0;
}

int keeper_on_demand(const char *folder, daemon_main *run)
{
    struct error error = {0};
    if (start_keeper(folder, run, &error) == 0)
        return EXIT_DONE;
    char line[4 * sizeof error.text];
    text_escape(line, sizeof line, error.text);
    puts(line);
    return EXIT_FAILED;
}
