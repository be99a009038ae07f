#include "common/ipc/spawn.h"

#include "common/base/say.h"
#include "common/base/sys.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

/* What a job preloads is meant for its ranks. The caller frees the list. */
static char **environment_without_preloads(void)
{
    size_t count = 0, kept = 0;
    while (environ && environ[count])
        count++;
    char **list = calloc(count + 1, sizeof *list);
    for (size_t i = 0; list && i < count; i++)
        if (strncmp(environ[i], "LD_PRELOAD=", strlen("LD_PRELOAD=")) != 0)
            list[kept++] = environ[i];
    return list;
}

/* Not fork: a copy of a rank's address space is costly, and breaks some interconnects. */
static int launch(char *program, const char *folder, int output, pid_t *pid)
{
    char *arguments[] = {program, "--on-demand", (char *)folder, NULL};
    char **environment = environment_without_preloads();
    posix_spawn_file_actions_t actions;
    int code = environment ? posix_spawn_file_actions_init(&actions) : ENOMEM;
    if (!code) {
        code = posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
        if (!code)
            code =
                posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
        if (!code)
            code = posix_spawn(pid, program, &actions, NULL, arguments, environment);
        posix_spawn_file_actions_destroy(&actions);
    }
    free(environment);
    return code;
}

/* The verdict is read from its output, since the program may reap children itself. */
static bool read_to_end(int fd, const char *folder, int64_t timeout_ms, char *text, size_t size)
{
    size_t used = 0;
    for (int64_t began = now_ms(); now_ms() - began < timeout_ms;) {
        if (now_ms() - began > CLIENT_QUIET_MS)
            say_once(SAY_WARN, "waiting for a daemon to start in %s", folder);
        struct pollfd ready = {.fd = fd, .events = POLLIN};
        if (poll(&ready, 1, 100) <= 0)
            continue;
        ssize_t got = read(fd, text + used, size - 1 - used);
        if (got == 0 || (got < 0 && errno != EINTR))
            return true;
        used += got > 0 ? (size_t)got : 0;
    }
    return false;
}

int spawn_daemon(const char *folder, int64_t timeout_ms, struct error *error)
{
    char program[PATH_MAX], verdict[512] = "";
    int output[2], status = 0;
    pid_t pid = 0;
    if (sys_find_part("bin/spillwayd", program) < 0)
        return error_system(error, "cannot find spillwayd beside this library or command");
    if (pipe2(output, O_CLOEXEC) < 0)
        return error_system(error, "cannot start %s", program);
    int code = launch(program, folder, output[1], &pid);
    sys_close(&output[1]);
    bool ended = !code && read_to_end(output[0], folder, timeout_ms, verdict, sizeof verdict);
    sys_close(&output[0]);
    if (code) {
        errno = code;
        return error_system(error, "cannot start %s", program);
    }
    if (!ended)
        kill(pid, SIGKILL);
    while (waitpid(pid, &status, 0) < 0 && errno == EINTR)
        continue;
    verdict[strcspn(verdict, "\n")] = '\0';
    if (!ended)
        return error_set(error, ETIMEDOUT, "%s did not start in time", program);
    if (*verdict || status)
        return error_set(error, EIO, "the daemon did not start: %s",
                         *verdict ? verdict : "run spillwayd by hand to see why");
    return 0;
}
