#include "daemon/server/status.h"

#include "common/base/sys.h"
#include "daemon/file/handles.h"
#include "daemon/file/reports.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { MOST_RECENT = 64 };

struct totals {
    int64_t staged, drained, pending, rate;
};

static json_t *escaped(const char *text)
{
    char buffer[4 * PATH_MAX];
    text_escape(buffer, sizeof buffer, text);
    return json_string(buffer);
}

static const char *state_name(const struct file *file)
{
    if (file->health.state == HEALTH_HELD && !file_state_is_discarded(file->state))
        return "held";
    if (file->state == FILE_DISCARDING || file->state == FILE_DISCARDED)
        return "aborted";
    if (file->health.state == HEALTH_FAILED || (file_has_loss(file) && !file_is_pending(file)))
        return "failed";
    if (!file_state_is_finished(file->state))
        return file->state == FILE_OPEN ? "open" : "draining";
    return file_was_aborted(file) ? "aborted" : "done";
}

static json_t *lost_ranges(const struct progress *progress)
{
    json_t *ranges = json_array();
    for (uint32_t i = 0; i < progress->lost_count; i++)
        json_array_append_new(ranges, json_pack("[II]", (json_int_t)progress->lost[i].start,
                                                (json_int_t)progress->lost[i].end));
    return ranges;
}

static void set_number(json_t *object, const char *key, int64_t value)
{
    json_object_set_new(object, key, json_integer(value));
}

static json_t *describe(struct file *file, bool leaving, struct totals *totals)
{
    const struct identity *identity = &file->store.identity;
    int64_t staged = file_staged_bytes(file), pending = file_pending_bytes(file);
    int64_t drained = MAX(staged - pending, file->adopted_bytes);
    int64_t rate = pending && !leaving && !file->copy ? batch_task_rate(file->batch, drained) : 0;
    pending = leaving ? 0 : pending;
    totals->staged += staged - file->adopted_bytes;
    totals->drained += drained - file->adopted_bytes;
    totals->pending += pending;
    totals->rate += rate;

    char inode[24];
    text_format(inode, sizeof inode, "%" PRIu64, identity->inode);
    struct error complaint;
    bool complains = !file_state_is_kept(file->state) && file_complaint(file, &complaint);
    json_t *object = json_pack("{ss ss ss so so ss}", "id", entry_name(identity->id).text,
                               "open_id", entry_name(identity->open_id).text, "inode", inode,
                               "path", escaped(identity->path), "job", escaped(identity->job),
                               "state", state_name(file));
    set_number(object, "uid", geteuid());
    set_number(object, "staged_bytes", staged);
    set_number(object, "drained_bytes", drained);
    set_number(object, "pending_bytes", pending);
    set_number(object, "rate", rate);
    set_number(object, "ranks", handles_count(file));
    set_number(object, "deferred", reports_deferred(file));
    json_object_set_new(object, "kept", json_boolean(file_state_is_kept(file->state) && !leaving));
    json_object_set_new(object, "error", complains ? escaped(complaint.text) : json_null());
    json_object_set_new(object, "lost", lost_ranges(file->progress));
    return object;
}

void status_remember(struct server *server, struct file *file)
{
    /* An open that was not staged after all. */
    if (!file->store.board->active)
        return;
    struct totals totals = {0};
    json_array_append_new(server->recent, describe(file, true, &totals));
    if (json_array_size(server->recent) > MOST_RECENT)
        json_array_remove(server->recent, 0);
    server->staged_bytes += totals.staged;
    server->drained_bytes += totals.drained;
}

static json_t *describe_daemon(const struct server *server)
{
    json_t *object = json_pack("{si ss so sb sb}", "pid", (int)getpid(), "version",
                               SPILLWAY_VERSION, "spool", escaped(server->options.folder), "paused",
                               server->files.paused, "on_demand", server->options.on_demand);
    set_number(object, "uid", geteuid());
    set_number(object, "used_bytes", server->files.spool.used);
    set_number(object, "recycled_bytes", server->files.spool.recycled);
    set_number(object, "capacity_bytes", server->files.spool.capacity);
    set_number(object, "bandwidth", server->options.settings.bandwidth);
    return object;
}

static json_t *describe_all(struct server *server)
{
    struct totals totals = {server->staged_bytes, server->drained_bytes, 0, 0};
    json_t *files = json_copy(server->recent), *sums = json_object();
    struct file *file;
    TAILQ_FOREACH(file, &server->files.list, link)
        json_array_append_new(files, describe(file, false, &totals));
    set_number(sums, "staged_bytes", totals.staged);
    set_number(sums, "drained_bytes", totals.drained);
    set_number(sums, "pending_bytes", totals.pending);
    set_number(sums, "target_writes", server->files.meter.writes);
    set_number(sums, "target_bytes", server->files.meter.bytes);
    set_number(sums, "fences", server->fences);
    set_number(sums, "retries", server->files.retries);
    set_number(sums, "rate", totals.rate);
    json_object_set_new(sums, "jobs", accounts_describe(&server->accounts));
    return json_pack("{so so so}", "daemon", describe_daemon(server), "totals", sums, "files",
                     files);
}

int status_export(struct server *server, struct error *error)
{
    json_t *status = describe_all(server);
    char *text = status ? json_dumps(status, JSON_COMPACT) : NULL;
    json_decref(status);
    int fd = text ? memfd_create("status", MFD_CLOEXEC | MFD_ALLOW_SEALING) : -1;
    if (fd < 0 || sys_write_at(fd, text, strlen(text), 0) < 0 ||
        fcntl(fd, F_ADD_SEALS, F_SEAL_SEAL | F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_WRITE) < 0) {
        error_system(error, "cannot make the status");
        sys_close(&fd);
    }
    free(text);
    return fd;
}
