#include "daemon/keeper/tenant.h"

#include "common/base/sys.h"
#include "common/base/text.h"
#include "common/ipc/keeper_link.h"
#include "daemon/keeper/keeper.h"
#include "daemon/keeper/process.h"

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <grp.h>
#include <linux/keyctl.h>
#include <pwd.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum { BROKEN_RETRY_MS = 30000, MOST_VARIABLES = 64 };

/* The user can read the daemon's environment, so it gets only what it needs of root's. */
static void choose_environment(char *user, char *chosen[MOST_VARIABLES + 1])
{
    static const char *const wanted[] = {"SPILLWAY_*", "JOURNAL_STREAM=*", "LD_LIBRARY_PATH=*",
                                         "ASAN_OPTIONS=*", "UBSAN_OPTIONS=*"};
    int count = 0;
    chosen[count++] = user;
    for (char **variable = environ; *variable; variable++)
        for (size_t i = 0; i < COUNT_OF(wanted) && count < MOST_VARIABLES; i++)
            if (fnmatch(wanted[i], *variable, 0) == 0)
                chosen[count++] = *variable;
    chosen[count] = NULL;
}

/* Runs in the child, since the user database and the spool's disk may be slow. Returns only on
 * failure. The exec leaves none of root's memory behind, and gives the process back its
 * /proc/self/fd, which a change of user takes away. */
static int become_daemon(uid_t uid, const struct service_files *files, int link,
                         struct error *error)
{
    /* A keeper that is killed must not leave its locks with a child that is stuck below. */
    close(files->claim);
    close(files->lock);
    close(files->listener);

    char folder[PATH_MAX], *environment[MOST_VARIABLES + 1];
    const struct passwd *account = getpwuid(uid);
    if (!account)
        return error_set(error, ENOENT, "the user database has no such account");
    /* For the records of its jobs. The daemon's loop must not wait for the user database. */
    char user[sizeof "USER=" + LOGIN_NAME_MAX];
    text_format(user, sizeof user, "USER=%s", account->pw_name);
    gid_t gid = account->pw_gid;
    if (initgroups(account->pw_name, gid) < 0)
        return error_system(error, "cannot set its groups");
    if (service_files_make_folder(files, uid, folder, error) < 0)
        return -1;

    int null = open("/dev/null", O_RDWR);
    if (null < 0 || setsid() < 0 || dup2(null, STDIN_FILENO) < 0 || dup2(null, STDOUT_FILENO) < 0 ||
        dup2(link, KEEPER_LINK_FD) < 0 || fcntl(KEEPER_LINK_FD, F_SETFD, 0) < 0)
        return error_system(error, "cannot detach");
    process_close_from(KEEPER_LINK_FD + 1);
    process_reset_signals();
    umask(077);
    if (setresgid(gid, gid, gid) < 0 || setresuid(uid, uid, uid) < 0)
        return error_system(error, "cannot become that user");
    if (uid != 0 && setuid(0) == 0)
        return error_set(error, EPERM, "it could become root again");

    /* A session keyring survives the change of user. A kernel without keyrings has none to leak. */
    if (syscall(SYS_keyctl, KEYCTL_JOIN_SESSION_KEYRING, NULL) >= 0)
        (void)syscall(SYS_keyctl, KEYCTL_LINK, KEY_SPEC_USER_KEYRING, KEY_SPEC_SESSION_KEYRING);
    else if (syscall(SYS_keyctl, KEYCTL_GET_KEYRING_ID, KEY_SPEC_SESSION_KEYRING, 0) >= 0)
        return error_set(error, EPERM, "it cannot get a keyring of its own; see the key quota");

    /* This name holds even after an upgrade, and where the user cannot enter the directory. */
    choose_environment(user, environment);
    execve("/proc/self/exe", (char *[]){"spillwayd", KEEPER_DAEMON_OPTION, folder, NULL},
           environment);
    return error_system(error, "cannot run spillwayd");
}

static void change(struct tenant *tenant, enum tenant_state state, int64_t delay_ms)
{
    tenant->state = state;
    tenant->changed_ms = now_ms();
    tenant->due_ms = tenant->changed_ms + delay_ms;
}

static void close_link(struct tenant *tenant)
{
    sys_close(&tenant->link);
    tenant->busy = false;
}

void tenant_start(struct tenant *tenant, const struct service_files *files)
{
    int pair[2] = {-1, -1};
    int type = SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC;
    tenant->pid = socketpair(AF_UNIX, type, 0, pair) < 0 ? -1 : fork();
    if (tenant->pid == 0) {
        struct error error;
        become_daemon(tenant->uid, files, pair[1], &error);
        say(SAY_ERROR, "no daemon for uid %u: %s", tenant->uid, error.text);
        _exit(DAEMON_CANNOT_START);
    }
    sys_close(&pair[1]);
    tenant->link = pair[0];
    tenant->told = 1;
    if (tenant->pid < 0) {
        say(SAY_ERROR, "no daemon for uid %u: %s", tenant->uid, strerror(errno));
        close_link(tenant);
        change(tenant, TENANT_BROKEN, BROKEN_RETRY_MS);
        return;
    }
    say(SAY_INFO, "started daemon %d for uid %u", tenant->pid, tenant->uid);
    change(tenant, TENANT_RUNNING, 0);
}

void tenant_ended(struct tenant *tenant, const struct service_files *files, int status)
{
    int code = WIFEXITED(status) ? WEXITSTATUS(status) : -1;
    /* ALREADY_RUNS: the daemon of a keeper that was killed is still finishing. */
    bool expected = code == EXIT_DONE || code == DAEMON_ALREADY_RUNS;
    say(expected ? SAY_INFO : SAY_WARN, "daemon %d of uid %u %s", tenant->pid, tenant->uid,
        process_ending(status).text);
    close_link(tenant);
    if (code == EXIT_DONE && !service_files_has_logs(files, tenant->uid))
        change(tenant, TENANT_NONE, 0);
    else if (code == DAEMON_CANNOT_START)
        change(tenant, TENANT_BROKEN, BROKEN_RETRY_MS);
    else
        change(tenant, TENANT_RESTING,
               process_back_off(&tenant->strikes, now_ms() - tenant->changed_ms));
}

bool tenant_send(struct tenant *tenant, uint32_t busy_count, int connection)
{
    union {
        struct cmsghdr header;
        char room[CMSG_SPACE(sizeof connection)];
    } control = {.room = {0}};
    struct iovec part = {&busy_count, sizeof busy_count};
    struct msghdr packet = {.msg_iov = &part, .msg_iovlen = 1};
    if (connection >= 0) {
        packet.msg_control = &control;
        packet.msg_controllen = sizeof control;
        control.header.cmsg_len = CMSG_LEN(sizeof connection);
        control.header.cmsg_level = SOL_SOCKET;
        control.header.cmsg_type = SCM_RIGHTS;
        memcpy(CMSG_DATA(&control.header), &connection, sizeof connection);
    }
    if (sendmsg(tenant->link, &packet, MSG_DONTWAIT | MSG_NOSIGNAL) < 0) {
        if (errno == EPIPE)
            close_link(tenant);
        return false;
    }
    tenant->told = busy_count;
    return true;
}

void tenant_hear(struct tenant *tenant)
{
    char busy;
    ssize_t size = recv(tenant->link, &busy, 1, MSG_DONTWAIT);
    if (size == 1)
        tenant->busy = busy != 0;
    else if (size == 0 || errno != EAGAIN)
        close_link(tenant);
}
