#include "daemon/cli/node_status.h"

#include "common/base/sys.h"
#include "common/base/text.h"
#include "daemon/cli/output.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { ANSWER_MS = 5000, STATUS_MAX_BYTES = 16 << 20, STATUS_MAX_CONTAINERS = 1 << 17 };

static const struct field silent_fields[] = {
    FIELD(silent_folder, running, FLAG), FIELD(silent_folder, logs, FLAG),
    FIELD(silent_folder, uid, NUMBER),   FIELD(silent_folder, spool, TEXT),
    FIELD(silent_folder, error, TEXT),   {0},
};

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

static json_t *ask_status(const struct daemons *daemons, const struct user_folder *folder,
                          struct error *error)
{
    struct request request = {.limit_ms = MIN(daemons->settings->timeout_ms, ANSWER_MS)};
    struct message reply;
    struct message_fds fds = {0};
    message_init(&request.message, MESSAGE_STATUS);
    if (daemons_ask(daemons, folder, &request, &reply, &fds, error) < 0)
        return NULL;
    json_t *status = NULL;
    if (reply.code)
        error_set(error, EPROTO, "%s", reply.text);
    else
        status = read_status(fds.count == 1 ? fds.fd[0] : -1, error);
    message_fds_close(&fds);
    return status;
}

static void add_answer(struct node_status *status, const json_t *answer,
                       const struct user_folder *folder)
{
    struct daemon_status *daemon = &status->daemons[status->daemon_count++];
    *daemon = daemon_status_read(json_object_get(answer, "daemon"),
                                 json_object_get(answer, "totals"), folder);
    json_t *files = json_object_get(answer, "files"), *claimed;
    size_t i;
    json_array_foreach(files, i, claimed) {
        struct file_status file = file_status_read(claimed, folder);
        if (!*file.state) {
            file_status_free(&file);
            continue;
        }
        status->files = grow(status->files, status->file_count + 1, sizeof file);
        status->files[status->file_count++] = file;
    }
}

static void add_silent(struct node_status *status, const struct daemons *daemons,
                       const struct user_folder *folder, const struct error *error)
{
    enum folder_state state = user_folder_state(folder);
    if (state == FOLDER_IS_IDLE)
        return;
    const char *why = state == FOLDER_IS_SERVED ? error->text
                      : folder->own             ? "none runs; to start one, run: spillway recover"
                      : daemons->place.service  ? "the service has not restarted it"
                                                : "the service is stopped; start it again";
    status->silent[status->silent_count++] =
        (struct silent_folder){.running = state == FOLDER_IS_SERVED,
                               .logs = user_folder_has_logs(folder),
                               .own = folder->own,
                               .uid = folder->uid,
                               .spool = copy_of(escaped(folder->path).text),
                               .error = copy_of(escaped(why).text)};
}

/* `bandwidth` is the limit of the whole node, so it is the one figure that is not summed. */
static struct daemon_status sum_service(const struct node_status *status, pid_t keeper)
{
    struct daemon_status sum = {.pid = keeper, .paused = status->daemon_count > 0};
    int64_t bandwidth = 0;
    for (size_t i = 0; i < status->daemon_count; i++) {
        fields_add(daemon_fields, &sum, &status->daemons[i]);
        sum.paused &= status->daemons[i].paused;
        bandwidth = MAX(bandwidth, status->daemons[i].bandwidth);
    }
    sum.bandwidth = bandwidth;
    return sum;
}

static void sum_up(struct node_status *status, const struct daemons *daemons)
{
    struct daemon_status *overall = &status->overall;
    const char *version = SPILLWAY_VERSION, *spool = daemons->folders[0].path;
    if (daemons->all_users) {
        *overall = sum_service(status, daemons->service.pid);
        spool = daemons->service.spool;
    } else if (status->daemon_count) {
        *overall = status->daemons[0];
        version = overall->version;
        spool = overall->spool;
    }
    overall->uid = geteuid();
    overall->version = copy_of(version);
    overall->spool = copy_of(escaped(spool).text);
    overall->totals = (struct status_totals){0};
    for (size_t i = 0; i < status->daemon_count; i++)
        fields_add(totals_fields, &overall->totals, &status->daemons[i].totals);
}

struct node_status node_status_take(const struct daemons *daemons)
{
    struct node_status status = {.service = daemons->place.service,
                                 .daemons = grow(NULL, daemons->count, sizeof *status.daemons),
                                 .silent = grow(NULL, daemons->count, sizeof *status.silent)};
    for (size_t i = 0; i < daemons->count; i++) {
        struct error error;
        json_t *answer = ask_status(daemons, &daemons->folders[i], &error);
        if (answer)
            add_answer(&status, answer, &daemons->folders[i]);
        else
            add_silent(&status, daemons, &daemons->folders[i], &error);
        json_decref(answer);
    }
    sum_up(&status, daemons);
    return status;
}

void node_status_free(struct node_status *status)
{
    fields_free(daemon_fields, &status->overall);
    for (size_t i = 0; i < status->daemon_count; i++)
        fields_free(daemon_fields, &status->daemons[i]);
    for (size_t i = 0; i < status->file_count; i++)
        file_status_free(&status->files[i]);
    for (size_t i = 0; i < status->silent_count; i++)
        fields_free(silent_fields, &status->silent[i]);
    free(status->daemons);
    free(status->files);
    free(status->silent);
}

json_t *node_status_write(const struct node_status *status)
{
    json_t *overall = fields_write(daemon_fields, &status->overall);
    json_t *files = json_array(), *daemons = json_array(), *silent = json_array();
    json_object_set_new(overall, "service", json_boolean(status->service));
    for (size_t i = 0; i < status->file_count; i++)
        json_array_append_new(files, file_status_write(&status->files[i]));
    for (size_t i = 0; i < status->daemon_count; i++) {
        json_t *daemon = fields_write(daemon_fields, &status->daemons[i]);
        json_object_set_new(daemon, "totals",
                            fields_write(totals_fields, &status->daemons[i].totals));
        json_array_append_new(daemons, daemon);
    }
    for (size_t i = 0; i < status->silent_count; i++)
        json_array_append_new(silent, fields_write(silent_fields, &status->silent[i]));
    return json_pack("{so so so so so}", "daemon", overall, "totals",
                     fields_write(totals_fields, &status->overall.totals), "files", files,
                     "daemons", daemons, "silent", silent);
}

int node_status_report_silent(const struct node_status *status)
{
    int result = EXIT_DONE;
    for (size_t i = 0; i < status->silent_count; i++) {
        const struct silent_folder *silent = &status->silent[i];
        say(silent->logs ? SAY_ERROR : SAY_WARN, "%s %s no daemon answers: %s", silent->spool,
            silent->logs ? "has logs, and" : "is empty, but", silent->error);
        result = silent->logs ? EXIT_NO_DAEMON : result;
    }
    return result;
}
