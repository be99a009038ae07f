/* The node service: the only part of Spillway that runs as root.
 *
 * It takes a connection, asks the kernel whose it is, starts that user's daemon if there is none,
 * and hands the connection over. It looks at no byte from a client, keeps no connection, and
 * touches no path but its socket and spool.
 *
 * When a daemon has no room for a connection, or is between two lives, the connection is closed
 * and the client tries again. When there can be no daemon, the client is told why. */
#include "common/base/sys.h"
#include "common/base/text.h"
#include "common/config/conf.h"
#include "common/ipc/keeper_link.h"
#include "common/ipc/protocol.h"
#include "daemon/keeper/keeper.h"
#include "daemon/keeper/notify.h"
#include "daemon/keeper/process.h"
#include "daemon/keeper/tenant.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    MOST_TENANTS = 256,
    ACCEPTS_A_TURN = 64,
    ALERT_US = 10000,
    REFUSAL_MS = 2000, /* after a failed start, before a client may cause another */
    STOP_MS = DAEMON_GRACE_MS + 3000,
};

struct keeper {
    const struct settings *settings; /* as at the start */
    struct service_files files;
    int signals;
    int64_t stop_ms;               /* when daemons are killed; 0 until the service is stopping */
    int64_t beat_ms, next_beat_ms; /* for systemd's watchdog; 0 without one */
    bool must_scan;                /* some folder with logs may have no tenant */
    struct tenant tenants[MOST_TENANTS];
};

/* The user's slot, else a free one, else that of a broken tenant with nothing to drain, or NULL. */
static struct tenant *find_tenant(struct keeper *keeper, uid_t uid)
{
    struct tenant *spare = NULL;
    for (int i = 0; i < MOST_TENANTS; i++) {
        struct tenant *tenant = &keeper->tenants[i];
        if (tenant->state != TENANT_NONE && tenant->uid == uid)
            return tenant;
        if (tenant->state == TENANT_NONE && !spare)
            spare = tenant;
    }
    for (int i = 0; i < MOST_TENANTS && !spare; i++)
        if (keeper->tenants[i].state == TENANT_BROKEN &&
            !service_files_has_logs(&keeper->files, keeper->tenants[i].uid))
            spare = &keeper->tenants[i];
    if (spare)
        *spare = (struct tenant){.uid = uid, .link = -1};
    return spare;
}

static void adopt(void *context, uid_t uid)
{
    struct keeper *keeper = context;
    struct tenant *tenant = find_tenant(keeper, uid);
    if (!tenant)
        keeper->must_scan = true;
    else if (tenant->state == TENANT_NONE)
        tenant_start(tenant, &keeper->files);
}

static void scan_spool(struct keeper *keeper)
{
    struct error error;
    keeper->must_scan = false;
    if (service_files_each_with_logs(&keeper->files, adopt, keeper, &error) < 0)
        say(SAY_ERROR, "%s", error.text);
}

static uint32_t busy_count(const struct keeper *keeper)
{
    uint32_t count = 0;
    for (int i = 0; i < MOST_TENANTS; i++)
        count += keeper->tenants[i].busy;
    return MAX(count, 1);
}

static void refuse(int connection, int code, const char *why)
{
    struct message reply;
    message_init(&reply, MESSAGE_REPLY);
    reply.code = code;
    text_copy(reply.text, sizeof reply.text, why);
    (void)message_send(connection, &reply, NULL);
}

static void hand_over(struct keeper *keeper, int connection)
{
    struct ucred peer;
    socklen_t size = sizeof peer;
    if (getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &peer, &size) < 0)
        return;
    struct tenant *tenant = find_tenant(keeper, peer.uid);
    if (!tenant) {
        say_once(SAY_WARN, "%d users have daemons; others are refused", MOST_TENANTS);
        refuse(connection, EUSERS, "the service already serves as many users as it can");
        return;
    }
    if (tenant->state == TENANT_NONE ||
        (tenant->state == TENANT_BROKEN && now_ms() - tenant->changed_ms > REFUSAL_MS))
        tenant_start(tenant, &keeper->files);
    if (tenant->state == TENANT_BROKEN)
        refuse(connection, EIO, "the service cannot start your daemon; its log has the cause");
    else if (tenant->link >= 0)
        tenant_send(tenant, busy_count(keeper), connection);
}

static void take_connections(struct keeper *keeper)
{
    for (int i = 0; i < ACCEPTS_A_TURN; i++) {
        int connection = accept4(keeper->files.listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
        if (connection < 0 && errno != EAGAIN && errno != ECONNABORTED) {
            say_once(SAY_ERROR, "cannot take a connection: %s", strerror(errno));
            sys_sleep_ms(100); /* the listener stays ready, and would spin the loop */
        }
        if (connection < 0)
            return;
        hand_over(keeper, connection);
        close(connection);
    }
}

/* Returns how many daemons there are. Signal 0 only counts them. */
static int signal_daemons(const struct keeper *keeper, int number)
{
    int count = 0;
    for (int i = 0; i < MOST_TENANTS; i++)
        if (keeper->tenants[i].state == TENANT_RUNNING)
            count += kill(keeper->tenants[i].pid, number) == 0;
    return count;
}

static void reap(struct keeper *keeper)
{
    int status;
    for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG)) > 0;)
        for (int i = 0; i < MOST_TENANTS; i++)
            if (keeper->tenants[i].state == TENANT_RUNNING && keeper->tenants[i].pid == pid)
                tenant_ended(&keeper->tenants[i], &keeper->files, status);
    if (keeper->must_scan && !keeper->stop_ms)
        scan_spool(keeper);
}

static void reload(struct keeper *keeper)
{
    struct settings fresh;
    struct error error;
    if (conf_settings(STRICT, &fresh, &error) < 0) {
        say(SAY_ERROR, "%s; the old settings stay", error.text);
        return;
    }
    say_set_level(fresh.log);
    if (strcmp(fresh.spool, keeper->settings->spool) != 0 ||
        strcmp(fresh.socket, keeper->settings->socket) != 0)
        say(SAY_WARN, "a new spool or socket takes effect only after a restart");
    say(SAY_INFO, "reloaded the settings for %d daemons", signal_daemons(keeper, SIGHUP));
}

static void begin_stop(struct keeper *keeper)
{
    if (keeper->stop_ms) {
        keeper->stop_ms = now_ms();
        return;
    }
    keeper->stop_ms = now_ms() + STOP_MS;
    notify_systemd("STOPPING=1\nSTATUS=Draining before the stop");
    sys_close(&keeper->files.listener);
    say(SAY_INFO, "stopping %d daemons", signal_daemons(keeper, SIGTERM));
    signal_daemons(keeper, SIGCONT);
}

static void take_signals(struct keeper *keeper)
{
    for (int number; (number = process_next_signal(keeper->signals));) {
        if (number == SIGCHLD)
            reap(keeper);
        else if (number == SIGHUP)
            reload(keeper);
        else
            begin_stop(keeper);
    }
}

/* Does what is due, and returns the time of the next thing that will be, or INT64_MAX. */
static int64_t run_timers(struct keeper *keeper)
{
    int64_t now = now_ms(), next = keeper->stop_ms ? keeper->stop_ms : INT64_MAX;
    for (int i = 0; i < MOST_TENANTS && !keeper->stop_ms; i++) {
        struct tenant *tenant = &keeper->tenants[i];
        if (tenant->state == TENANT_NONE || tenant->state == TENANT_RUNNING)
            continue;
        if (tenant->due_ms > now)
            next = MIN(next, tenant->due_ms);
        else if (tenant->state == TENANT_BROKEN &&
                 !service_files_has_logs(&keeper->files, tenant->uid))
            tenant->state = TENANT_NONE;
        else {
            tenant_start(tenant, &keeper->files);
            next = now;
        }
    }
    if (keeper->beat_ms && keeper->next_beat_ms <= now) {
        notify_systemd("WATCHDOG=1");
        keeper->next_beat_ms = now + keeper->beat_ms;
    }
    return keeper->beat_ms ? MIN(next, keeper->next_beat_ms) : next;
}

static void on_alarm(int number)
{
    (void)number;
}

/* Dropping a user's socket also drops any descriptors queued in it, and one of those can be set to
 * linger until a signal comes. So signals keep coming, except while the keeper sleeps. */
static void keep_alert(bool alert)
{
    struct sigaction action = {.sa_handler = on_alarm, .sa_flags = SA_RESTART};
    struct timeval period = {0, alert ? ALERT_US : 0};
    if (sigaction(SIGALRM, &action, NULL) < 0 ||
        setitimer(ITIMER_REAL, &(struct itimerval){period, period}, NULL) < 0)
        say_once(SAY_WARN, "cannot set a timer: %s", strerror(errno));
}

static void take_turn(struct keeper *keeper)
{
    int64_t next_ms = run_timers(keeper);
    uint32_t count = busy_count(keeper);
    struct pollfd watched[MOST_TENANTS + 2];
    for (int i = 0; i < MOST_TENANTS; i++) {
        const struct tenant *tenant = &keeper->tenants[i];
        watched[i] = (struct pollfd){tenant->link, POLLIN, 0};
        if (tenant->told != count)
            watched[i].events |= POLLOUT;
    }
    watched[MOST_TENANTS] = (struct pollfd){keeper->signals, POLLIN, 0};
    watched[MOST_TENANTS + 1] = (struct pollfd){keeper->files.listener, POLLIN, 0};
    int64_t wait_ms = next_ms == INT64_MAX ? -1 : MAX(MIN(next_ms - now_ms(), INT32_MAX), 0);
    keep_alert(false);
    if (poll(watched, COUNT_OF(watched), (int)wait_ms) < 0) {
        say_once(SAY_ERROR, "cannot wait for events: %s", strerror(errno));
        sys_sleep_ms(100);
    }

    keep_alert(true);
    for (int i = 0; i < MOST_TENANTS; i++) {
        if (watched[i].revents & POLLOUT)
            tenant_send(&keeper->tenants[i], count, -1);
        if (watched[i].revents & ~POLLOUT)
            tenant_hear(&keeper->tenants[i]);
    }
    take_signals(keeper);
    if (watched[MOST_TENANTS + 1].revents && !keeper->stop_ms)
        take_connections(keeper);
}

static void report_leftover(void *context, uid_t uid)
{
    (void)context;
    say(SAY_WARN, "uid %u still has logs in the spool; the next start takes them up", uid);
}

int keeper_service(const struct settings *settings)
{
    struct keeper keeper = {.settings = settings};
    struct error error;
    for (int i = 0; i < MOST_TENANTS; i++)
        keeper.tenants[i].link = -1;
    process_reset_signals();
    if (process_fill_standard_streams(&error) < 0 || process_leave_directory(&error) < 0 ||
        (keeper.signals = process_watch_signals(&error)) < 0 ||
        service_files_open(&keeper.files, settings, &error) < 0) {
        say(SAY_ERROR, "%s", error.text);
        /* An unsafe place is a fault of the configuration: systemd is not to try again. */
        return error.code == EPERM ? EXIT_USAGE : EXIT_FAILED;
    }
    int64_t watchdog_ms = notify_watchdog_ms();
    if (watchdog_ms)
        keeper.beat_ms = MAX(watchdog_ms / 3, 1);

    scan_spool(&keeper);
    say(SAY_INFO, "serving %s on %s", keeper.files.spool_path, settings->socket);
    notify_systemd("READY=1\nSTATUS=Spool: %s", keeper.files.spool_path);
    while (!keeper.stop_ms || (now_ms() < keeper.stop_ms && signal_daemons(&keeper, 0) > 0))
        take_turn(&keeper);

    int killed = signal_daemons(&keeper, SIGKILL);
    if (killed)
        say(SAY_WARN, "killed %d daemons that had not finished", killed);
    if (service_files_each_with_logs(&keeper.files, report_leftover, NULL, &error) < 0)
        say(SAY_WARN, "%s", error.text);
    service_files_withdraw(&keeper.files);
    return EXIT_DONE;
}
