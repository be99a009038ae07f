#include "daemon/server/server.h"

#include "common/base/sys.h"
#include "common/ipc/job_folder.h"
#include "common/ipc/keeper_link.h"
#include "daemon/file/draining.h"

#include <sys/socket.h>

enum { STEP_LOOK_MS = 1000, MOST_CONNECTIONS = 16384, SHARE_FOR_QUESTIONS = 8 };

bool server_has_room(const struct server *server, bool for_handle)
{
    int files = server->files.count - server->files.kept_count;
    int room = MIN(server->descriptors - files * FDS_A_FILE, MOST_CONNECTIONS);
    int kept = MIN(server->descriptors, MOST_CONNECTIONS) / SHARE_FOR_QUESTIONS;
    return server->connections < (for_handle ? room - kept : MAX(room, kept));
}

/* A scheduler signals a job's ranks and its daemon together. They may write a last checkpoint, or
 * die a moment later, and nobody else would finish their files. */
static bool has_drained_for_stop(const struct server *server)
{
    bool with_job = server->options.keeper_link < 0 && *sys_job_id();
    const struct file *file;
    TAILQ_FOREACH(file, &server->files.list, link) {
        bool going_on = !file_state_is_finished(file->state) && file->health.state == HEALTH_GOOD;
        if (!draining_may_stop(file) || (with_job && going_on))
            return false;
    }
    return true;
}

/* No later step will use the daemon of a step, and not every Slurm kills it. */
static int64_t idle_due(const struct server *server)
{
    int64_t since = server->files.last_file_ms, due = since + server->options.settings.idle_ms;
    if (!server->options.on_demand || !job_is_step())
        return due;
    return MIN(due, (job_has_claim(server->options.folder) ? now_ms() : since) + STEP_LOOK_MS);
}

static int64_t leave_due(const struct server *server)
{
    const struct file_set *files = &server->files;
    if (server->stop_ms && has_drained_for_stop(server))
        return 0;
    if (server->stop_ms)
        return server->options.keeper_link < 0 ? NEVER : server->stop_ms + DAEMON_GRACE_MS;
    bool idle = files->count == files->kept_count && server->connections == 0 && !files->paused;
    if (!idle || !server->options.leaves_when_idle)
        return NEVER;
    return idle_due(server);
}

static void on_leave_timer(uv_timer_t *timer)
{
    server_review(timer->data);
}

void server_review_in(struct server *server, int64_t pause_ms)
{
    server->leave_timer.data = server;
    uv_timer_start(&server->leave_timer, on_leave_timer, (uint64_t)pause_ms, 0);
}

void server_review(struct server *server)
{
    bool busy = server->files.batches > 0;
    char byte = busy ? 1 : 0;
    if (busy != server->told_busy && server->options.keeper_link >= 0 &&
        send(server->options.keeper_link, &byte, 1, MSG_DONTWAIT | MSG_NOSIGNAL) == 1)
        server->told_busy = busy;
    int64_t due = leave_due(server), now = now_ms();
    uv_timer_stop(&server->leave_timer);
    if (due <= now)
        uv_stop(&server->loop);
    else if (due != NEVER)
        server_review_in(server, due - now + 1);
}

void server_stop(struct server *server)
{
    if (server->stop_ms)
        return;
    server->stop_ms = now_ms();
    server->files.paused = false;
    struct file *file;
    TAILQ_FOREACH(file, &server->files.list, link)
        draining_begin_stop(file);
    file_wake_all(&server->files);
    server_review(server);
}
