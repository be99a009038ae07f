#include "daemon/cli/node_status.h"

#include "common/base/sys.h"
#include "common/base/text.h"
#include "common/ipc/folder.h"
#include "daemon/cli/output.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { ANSWER_MS = 5000, STATUS_MAX_BYTES = 16 << 20, STATUS_MAX_CONTAINERS = 1 << 17 };

static const char *const daemon_numbers[] = {"used_bytes", "recycled_bytes", "capacity_bytes",
                                             "bandwidth", NULL};
static const char *const total_numbers[] = {"staged_bytes",  "drained_bytes", "pending_bytes",
                                            "target_writes", "target_bytes",  "fences",
                                            "retries",       "rate",          NULL};
static const char *const file_texts[] = {"id", "open_id", "inode", "path", "job", "state", NULL};
static const char *const file_numbers[] = {"staged_bytes", "drained_bytes", "pending_bytes",
                                           "rate",         "ranks",         NULL};

/* Only a sealed memfd is read: any other descriptor could block, or change under the reader. */
static json_t *read_status(int fd, struct error *error)
{
    const int wanted = F_SEAL_WRITE | F_SEAL_SHRINK | F_SEAL_GROW;
    int seals = fcntl(fd, F_GET_SEALS);
    struct stat about;
    if (seals < 0 || (seals & wanted) != wanted || fstat(fd, &about) < 0) {
        error_set(error, EPROTO, "its status is not in a sealed memory file");
        return NULL;
    }
    if (about.st_size > STATUS_MAX_BYTES) {
        error_set(error, EPROTO, "its status is larger than %s", text_size(STATUS_MAX_BYTES).text);
        return NULL;
    }
    char *text = grow(NULL, (size_t)about.st_size, 1);
    ssize_t size = sys_read_at(fd, text, (size_t)about.st_size, 0);
    /* Each takes hundreds of bytes once it is parsed. */
    size_t containers = 0;
    for (ssize_t i = 0; i < size; i++)
        containers += text[i] == '{' || text[i] == '[';
    json_t *status = size < 0 || containers > STATUS_MAX_CONTAINERS
                         ? NULL
                         : json_loadb(text, (size_t)size, 0, NULL);
    free(text);
    if (json_is_array(json_object_get(status, "files")))
        return status;
    json_decref(status);
    error_set(error, EPROTO, "its status is malformed");
    return NULL;
}

static json_t *ask_status(const struct node *node, const struct source *source, struct error *error)
{
    struct request request = {.limit_ms = MIN(node->settings->timeout_ms, ANSWER_MS)};
    struct message reply;
    struct message_fds fds = {0};
    message_init(&request.message, MESSAGE_STATUS);
    if (source_ask(node, source, &request, &reply, &fds, error) < 0)
        return NULL;
    json_t *status = NULL;
    if (reply.code)
        error_set(error, EPROTO, "%s", reply.text);
    else
        status = read_status(fds.count == 1 ? fds.fd[0] : -1, error);
    message_fds_close(&fds);
    return status;
}

static void add_fields(json_t *to, const json_t *from, const char *const *keys)
{
    for (; *keys; keys++)
        set_number(to, *keys, add_numbers(field_number(to, *keys), field_number(from, *keys)));
}

static json_t *copy_file(const json_t *claimed, const struct source *source)
{
    json_t *file = json_object(), *lost = json_array(), *range;
    for (const char *const *key = file_texts; *key; key++)
        set_text(file, *key, field_text(claimed, *key));
    set_number(file, "uid", source->uid);
    set_text(file, "spool", source->folder);
    add_fields(file, claimed, file_numbers);
    json_object_set_new(file, "kept", json_boolean(field_flag(claimed, "kept")));
    json_object_set_new(file, "error", json_null());
    if (*field_text(claimed, "error"))
        set_text(file, "error", field_text(claimed, "error"));
    size_t i;
    json_array_foreach(json_object_get(claimed, "lost"), i, range) {
        json_int_t start, end;
        if (json_unpack(range, "[II]", &start, &end) == 0 && 0 <= start && start <= end)
            json_array_append_new(lost, json_pack("[II]", start, end));
    }
    json_object_set_new(file, "lost", lost);
    return file;
}

static json_t *copy_daemon(const json_t *claimed, const char *folder, uid_t uid)
{
    json_t *daemon = json_pack("{s:n}", "pid");
    if (claimed)
        set_number(daemon, "pid", field_number(claimed, "pid"));
    set_number(daemon, "uid", uid);
    set_text(daemon, "version", claimed ? field_text(claimed, "version") : SPILLWAY_VERSION);
    set_text(daemon, "spool", folder);
    add_fields(daemon, claimed, daemon_numbers);
    json_object_set_new(daemon, "paused", json_boolean(field_flag(claimed, "paused")));
    json_object_set_new(daemon, "on_demand", json_boolean(field_flag(claimed, "on_demand")));
    return daemon;
}

static void add_answer(json_t *snapshot, const json_t *status, const struct source *source)
{
    json_t *daemon = copy_daemon(json_object_get(status, "daemon"), source->folder, source->uid);
    json_t *totals = json_object(), *file;
    add_fields(totals, json_object_get(status, "totals"), total_numbers);
    add_fields(json_object_get(snapshot, "totals"), totals, total_numbers);
    json_object_set_new(daemon, "totals", totals);
    json_array_append_new(json_object_get(snapshot, "daemons"), daemon);
    size_t i;
    json_array_foreach(json_object_get(status, "files"), i, file) {
        if (*field_text(file, "state"))
            json_array_append_new(json_object_get(snapshot, "files"), copy_file(file, source));
    }
}

static bool has_logs(const struct source *source)
{
    int folder = open(source->folder, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    bool found = folder >= 0 && folder_has_logs(folder);
    sys_close(&folder);
    return found;
}

static void add_source(json_t *snapshot, const struct node *node, const struct source *source)
{
    struct error error;
    json_t *status = ask_status(node, source, &error);
    if (status) {
        add_answer(snapshot, status, source);
        json_decref(status);
        return;
    }
    enum folder_state state = source_state(source);
    if (state == FOLDER_IS_IDLE)
        return;
    json_t *silent =
        json_pack("{s:b, s:b}", "running", state == FOLDER_IS_SERVED, "logs", has_logs(source));
    set_number(silent, "uid", source->uid);
    set_text(silent, "spool", source->folder);
    set_text(silent, "error",
             state == FOLDER_IS_SERVED ? error.text
             : source->own             ? "none runs; to start one, run: spillway recover"
             : node->place.service     ? "the service has not restarted it"
                                       : "the service is stopped; start it again");
    json_array_append_new(json_object_get(snapshot, "silent"), silent);
}

/* `bandwidth` is the limit of the whole node, so it is the one figure that is not summed. */
static json_t *sum_daemons(const struct node *node, const json_t *daemons)
{
    const json_t *first = json_array_get(daemons, 0);
    if (!node->all_users)
        return copy_daemon(first, first ? field_text(first, "spool") : node->sources[0].folder,
                           geteuid());
    json_t *sum = copy_daemon(NULL, node->service.spool, 0), *daemon;
    bool paused = first;
    int64_t bandwidth = 0;
    size_t i;
    json_array_foreach(daemons, i, daemon) {
        add_fields(sum, daemon, daemon_numbers);
        paused &= field_flag(daemon, "paused");
        bandwidth = MAX(bandwidth, field_number(daemon, "bandwidth"));
    }
    set_number(sum, "pid", node->service.pid);
    set_number(sum, "bandwidth", bandwidth);
    json_object_set_new(sum, "paused", json_boolean(paused));
    return sum;
}

json_t *snapshot_take(const struct node *node)
{
    json_t *snapshot = json_pack("{s:n, s:{}, s:[], s:[], s:[]}", "daemon", "totals", "files",
                                 "daemons", "silent");
    add_fields(json_object_get(snapshot, "totals"), NULL, total_numbers);
    for (size_t i = 0; i < node->count; i++)
        add_source(snapshot, node, &node->sources[i]);
    json_t *daemon = sum_daemons(node, json_object_get(snapshot, "daemons"));
    json_object_set_new(daemon, "service", json_boolean(node->place.service));
    json_object_set_new(snapshot, "daemon", daemon);
    return snapshot;
}

bool file_is_stuck(const json_t *file)
{
    return field_is(file, "state", "failed") || field_is(file, "state", "held");
}

bool file_is_pending(const json_t *file)
{
    return field_is(file, "state", "draining") ||
           (field_is(file, "state", "open") && field_number(file, "pending_bytes") > 0);
}

void file_explain(const json_t *file, char *text, size_t size)
{
    const char *path = field_text(file, "path"), *cause = field_text(file, "error");
    const json_t *lost = json_object_get(file, "lost");
    struct short_text safe = text_size(field_number(file, "pending_bytes"));
    if (json_array_size(lost))
        text_format(text, size,
                    "%s: failed: %s. `spillway status --json` lists the bytes lost. To give up the "
                    "damaged logs, run: spillway discard %s",
                    path, cause, quoted(path).text);
    else if (field_is(file, "state", "held"))
        text_format(text, size,
                    "%s: held: %s. %s is safe in the spool. Choose one of: spillway recover "
                    "--force FILE, recover --to PATH FILE, discard FILE",
                    path, cause, safe.text);
    else
        text_format(text, size,
                    "%s: failed: %s. %s is safe in the spool. Mend the cause, then run: spillway "
                    "recover %s",
                    path, cause, safe.text, quoted(path).text);
}

int snapshot_report_silent(const json_t *snapshot)
{
    int status = EXIT_DONE;
    size_t i;
    json_t *silent;
    json_array_foreach(json_object_get(snapshot, "silent"), i, silent) {
        bool logs = field_flag(silent, "logs");
        say(logs ? SAY_ERROR : SAY_WARN, "%s %s no daemon answers: %s", field_text(silent, "spool"),
            logs ? "has logs, and" : "is empty, but", field_text(silent, "error"));
        status = logs ? EXIT_NO_DAEMON : status;
    }
    return status;
}
