/* Starting, listening, signals, and leaving. */
#include "daemon/server/daemon.h"

#include "common/base/say.h"
#include "common/base/sys.h"
#include "common/config/conf.h"
#include "common/ipc/folder.h"
#include "common/ipc/keeper_link.h"
#include "daemon/file/adopt.h"
#include "daemon/file/schedule.h"
#include "daemon/server/backpressure.h"
#include "daemon/server/clients.h"
#include "daemon/server/status.h"

#include <errno.h>
#include <fcntl.h>
#include <malloc.h>
#include <signal.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

enum {
    FDS_SET_ASIDE = 600, /* for the segments of running batches */
    FEWEST_FDS = 8 * (FDS_A_FILE + 2),
    MOST_FILES = 4096,
    MOST_FILES_IF_FRUGAL = 64, /* an entry takes 200 KB */
    ACCEPT_PAUSE_MS = 50,
};

/* Workers that are stuck in a stalled file system outlive daemon_run, and so must their state. */
static struct server server;
static int listener = -1;
static uv_poll_t listener_poll, keeper_poll;
static uv_timer_t accept_timer;

static void before_remove(void *owner, struct file *file)
{
    status_remember(owner, file);
    accounts_charge(&server.accounts, file);
}

static void after_advance(void *owner)
{
    backpressure_review(owner);
    accounts_wake(&server.accounts);
    server_review(owner);
}

static void apply_settings(void)
{
    const struct settings *settings = &server.options.settings;
    say_set_level(settings->log);
    spool_configure(&server.files.spool, settings, server.options.keeper_link < 0);
    server.files.most_files = MIN(server.descriptors / (FDS_A_FILE + 2),
                                  server.files.spool.is_frugal ? MOST_FILES_IF_FRUGAL : MOST_FILES);
    server.files.meter.limit =
        settings->bandwidth ? MAX(settings->bandwidth / server.busy_shares, 1) : 0;
    server.files.pool.drain_limit = server.files.writers = settings->threads;
}

static void on_signal(uv_signal_t *signal, int number)
{
    static bool signalled;
    struct settings settings;
    struct error error;
    if (number != SIGHUP) {
        /* Under a keeper one stop may come twice: from a scheduler, and passed on. */
        if (signalled && !server.options.leaves_when_idle)
            uv_stop(signal->loop);
        signalled = true;
        server_stop(&server);
    } else if (conf_settings(server.options.strictness, &settings, &error) < 0) {
        say(SAY_ERROR, "%s; keeping the old settings", error.text);
    } else {
        server.options.settings = settings;
        apply_settings();
        say(SAY_INFO, "read the settings again");
        file_wake_all(&server.files);
        server_review(&server);
    }
}

static void on_listener(uv_poll_t *poll, int status, int events);

static void listen_again(uv_timer_t *timer)
{
    (void)timer;
    uv_poll_start(&listener_poll, UV_READABLE, on_listener);
}

static void on_listener(uv_poll_t *poll, int status, int events)
{
    (void)status, (void)events;
    int socket = accept4(listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
    if (socket >= 0) {
        clients_accept(&server, socket);
    } else if (errno != EAGAIN && errno != EINTR && errno != ECONNABORTED) {
        say_once(SAY_WARN, "cannot accept a connection: %s", strerror(errno));
        uv_poll_stop(poll);
        uv_timer_start(&accept_timer, listen_again, ACCEPT_PAUSE_MS, 0);
    }
}

static void on_keeper(uv_poll_t *poll, int status, int events)
{
    (void)events;
    uint32_t shares = 1;
    struct message_fds fds;
    ssize_t size = packet_receive(server.options.keeper_link, &shares, sizeof shares, &fds);
    for (int i = 0; i < fds.count; i++)
        clients_accept(&server, fds.fd[i]);
    if (size == sizeof shares && shares != server.busy_shares) {
        server.busy_shares = MAX(shares, 1);
        apply_settings();
    } else if (size == 0 || status < 0) {
        uv_poll_stop(poll);
        server_stop(&server);
    }
}

/* Without its folder a daemon has nothing to drain, and nobody can reach it. */
static void on_folder_change(uv_fs_event_t *watch, const char *name, int events, int status)
{
    (void)name, (void)events, (void)status;
    if (faccessat(server.files.spool.folder, FOLDER_DAEMON_LOCK, F_OK, 0) < 0 && errno == ENOENT) {
        say(SAY_INFO, "leaving, since %s was removed", server.options.folder);
        uv_stop(watch->loop);
    }
}

static void set_limits(void)
{
    struct rlimit limit = {1024, 1024};
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
        struct rlimit raised = {limit.rlim_max, limit.rlim_max};
        if (setrlimit(RLIMIT_NOFILE, &raised) == 0)
            limit = raised;
    }
    server.descriptors = MAX((int)MIN(limit.rlim_cur, 1 << 20) - FDS_SET_ASIDE, FEWEST_FDS);
    /* So that each batch's memory goes back to the system, whichever worker had it. */
    mallopt(M_MMAP_THRESHOLD, 128 * 1024);
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
}

static int watch(struct error *error)
{
    static const int numbers[] = {SIGTERM, SIGINT, SIGHUP};
    static uv_signal_t signals[COUNT_OF(numbers)];
    static uv_fs_event_t folder_watch;
    uv_loop_t *loop = &server.loop;
    int link = server.options.keeper_link;
    listener = socket_listen(server.files.spool.folder, FOLDER_SOCKET);
    if (listener < 0)
        return error_system(error, "cannot listen in %s", server.options.folder);
    int code = uv_poll_init(loop, &listener_poll, listener);
    if (!code)
        code = uv_poll_start(&listener_poll, UV_READABLE, on_listener);
    if (!code && link >= 0 && !(code = uv_poll_init(loop, &keeper_poll, link)))
        code = uv_poll_start(&keeper_poll, UV_READABLE, on_keeper);
    for (size_t i = 0; !code && i < COUNT_OF(numbers); i++)
        if (!(code = uv_signal_init(loop, &signals[i])))
            code = uv_signal_start(&signals[i], on_signal, numbers[i]);
    if (code)
        return error_set(error, -code, "cannot start: %s", uv_strerror(code));
    /* A courtesy, which a node that is out of inotify watches goes without. */
    if (uv_fs_event_init(loop, &folder_watch) == 0)
        uv_fs_event_start(&folder_watch, on_folder_change, server.options.folder, 0);
    return 0;
}

static int start(struct error *error)
{
    const char *path = server.options.folder;
    int folder = folder_open(path, true, error);
    if (folder < 0)
        return -1;
    if (folder_lock(folder, FOLDER_DAEMON_LOCK) < 0)
        return errno == EWOULDBLOCK ? error_set(error, EALREADY, "a daemon already serves %s", path)
                                    : error_system(error, "cannot lock %s", path);
    server.recent = json_array();
    if (!server.recent || uv_loop_init(&server.loop) != 0 ||
        pool_init(&server.files.pool, &server.loop, server.options.settings.threads) < 0)
        return error_set(error, ENOMEM, "cannot start: out of memory, threads or descriptors");
    uv_timer_init(&server.loop, &accept_timer);
    uv_timer_init(&server.loop, &server.leave_timer);
    if (spool_open(&server.files.spool, folder, error) < 0 ||
        (server.control_fd = control_open(folder, error)) < 0 ||
        !(server.files.control = control_map(server.control_fd, error)) ||
        adopt_spool(&server.files, path, error) < 0)
        return error_wrap(error, "%s", path);
    apply_settings();
    if (server.options.keeper_link >= 0)
        accounts_start(&server.accounts, &server.files, &server.options.settings.idle_ms);
    return watch(error);
}

int daemon_run(const struct daemon_options *options)
{
    server.options = *options;
    server.busy_shares = 1;
    sys_host_name(server.files.host);
    server.files.loop = &server.loop;
    server.files.owner = &server;
    server.files.before_remove = before_remove;
    server.files.after_advance = after_advance;
    schedule_init(&server.files);
    set_limits();
    struct error error;
    if (start(&error) < 0) {
        say(SAY_ERROR, "%s", error.text);
        return error.code == EALREADY ? DAEMON_ALREADY_RUNS : DAEMON_CANNOT_START;
    }
    say(SAY_INFO, "serving %s, with room for %s", options->folder,
        text_size(server.files.spool.capacity).text);
    if (options->ready >= 0 && write(options->ready, "", 1) < 0)
        say(SAY_DEBUG, "nobody waits for the start any more");
    sys_close(&server.options.ready);

    file_wake_all(&server.files);
    /* Whoever started it is about to connect, however short `idle` is. */
    server_review_in(&server, 1000);
    uv_run(&server.loop, UV_RUN_DEFAULT);

    unlinkat(server.files.spool.folder, FOLDER_SOCKET, 0);
    accounts_finish(&server.accounts);
    spool_trim(&server.files.spool);
    if (server.files.count > server.files.kept_count)
        say(SAY_WARN, "leaving %d unfinished files in %s for the next daemon",
            server.files.count - server.files.kept_count, options->folder);
    return EXIT_DONE;
}
