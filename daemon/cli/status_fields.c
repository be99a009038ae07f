#include "daemon/cli/status_fields.h"

#include "common/base/text.h"
#include "daemon/cli/output.h"

#include <stdlib.h>
#include <string.h>

/* `status --json` prints them in this order. */

const struct field totals_fields[] = {
    FIELD(status_totals, staged_bytes, NUMBER),
    FIELD(status_totals, drained_bytes, NUMBER),
    FIELD(status_totals, pending_bytes, NUMBER),
    FIELD(status_totals, target_writes, NUMBER),
    FIELD(status_totals, target_bytes, NUMBER),
    FIELD(status_totals, fences, NUMBER),
    FIELD(status_totals, retries, NUMBER),
    FIELD(status_totals, rate, NUMBER),
    {0},
};

const struct field daemon_fields[] = {
    FIELD(daemon_status, pid, NUMBER_OR_NULL),
    FIELD(daemon_status, uid, NUMBER),
    FIELD(daemon_status, version, TEXT),
    FIELD(daemon_status, spool, TEXT),
    FIELD(daemon_status, used_bytes, NUMBER),
    FIELD(daemon_status, recycled_bytes, NUMBER),
    FIELD(daemon_status, capacity_bytes, NUMBER),
    FIELD(daemon_status, bandwidth, NUMBER),
    FIELD(daemon_status, paused, FLAG),
    FIELD(daemon_status, on_demand, FLAG),
    {0},
};

static const struct field file_fields[] = {
    FIELD(file_status, id, TEXT),
    FIELD(file_status, open_id, TEXT),
    FIELD(file_status, inode, TEXT),
    FIELD(file_status, path, TEXT),
    FIELD(file_status, job, TEXT),
    FIELD(file_status, state, TEXT),
    FIELD(file_status, uid, NUMBER),
    FIELD(file_status, spool, TEXT),
    FIELD(file_status, staged_bytes, NUMBER),
    FIELD(file_status, drained_bytes, NUMBER),
    FIELD(file_status, pending_bytes, NUMBER),
    FIELD(file_status, rate, NUMBER),
    FIELD(file_status, ranks, NUMBER),
    FIELD(file_status, deferred, NUMBER),
    FIELD(file_status, kept, FLAG),
    FIELD(file_status, error, TEXT_OR_NULL),
    {0},
};

static const char *const state_names[STATUS_UNKNOWN] = {
    [STATUS_OPEN] = "open", [STATUS_DRAINING] = "draining", [STATUS_FAILED] = "failed",
    [STATUS_HELD] = "held", [STATUS_DONE] = "done",         [STATUS_ABORTED] = "aborted"};

static void correct_origin(int64_t *uid, char **spool, const struct user_folder *folder)
{
    *uid = folder->uid;
    free(*spool);
    *spool = copy_of(escaped(folder->path).text);
}

static struct job_totals job_totals_read(const json_t *claimed)
{
    struct job_totals totals = {
        .kept = json_is_object(claimed),
        .blocked_ns = number_from_json(json_object_get(claimed, "blocked_ns")),
        .hidden_ns = number_from_json(json_object_get(claimed, "hidden_ns"))};
    for (int i = 0; i < REASON_COUNT; i++)
        totals.direct_bytes[i] =
            number_from_json(json_object_get(json_object_get(claimed, "direct"), reason_key(i)));
    return totals;
}

struct daemon_status daemon_status_read(const json_t *daemon, const json_t *totals,
                                        const struct user_folder *folder)
{
    struct daemon_status status = {.jobs = job_totals_read(json_object_get(totals, "jobs"))};
    fields_read(daemon_fields, daemon, &status);
    fields_read(totals_fields, totals, &status.totals);
    correct_origin(&status.uid, &status.spool, folder);
    return status;
}

struct file_status file_status_read(const json_t *claimed, const struct user_folder *folder)
{
    struct file_status file = {0};
    fields_read(file_fields, claimed, &file);
    correct_origin(&file.uid, &file.spool, folder);
    while (file.known_state < STATUS_UNKNOWN &&
           strcmp(file.state, state_names[file.known_state]) != 0)
        file.known_state++;
    json_t *lost = json_object_get(claimed, "lost"), *range;
    file.lost = grow(NULL, json_array_size(lost), sizeof *file.lost);
    size_t i;
    json_array_foreach(lost, i, range) {
        json_int_t start, end;
        if (json_unpack(range, "[II]", &start, &end) == 0 && 0 <= start && start <= end)
            file.lost[file.lost_count++] = (struct range){start, end};
    }
    return file;
}

json_t *file_status_write(const struct file_status *file)
{
    json_t *object = fields_write(file_fields, file), *lost = json_array();
    for (size_t i = 0; i < file->lost_count; i++)
        json_array_append_new(lost, json_pack("[II]", (json_int_t)file->lost[i].start,
                                              (json_int_t)file->lost[i].end));
    json_object_set_new(object, "lost", lost);
    return object;
}

void file_status_free(struct file_status *file)
{
    fields_free(file_fields, file);
    free(file->lost);
}

const char *file_status_state_name(enum file_status_state state)
{
    return state_names[state];
}

bool file_status_is_stuck(const struct file_status *file)
{
    return file->known_state == STATUS_FAILED || file->known_state == STATUS_HELD;
}

bool file_status_is_pending(const struct file_status *file)
{
    return file->known_state == STATUS_DRAINING ||
           (file->known_state == STATUS_OPEN && file->pending_bytes > 0);
}

void file_status_explain(const struct file_status *file, char *text, size_t size)
{
    const char *path = file->path, *cause = file->error;
    struct short_text safe = text_size(file->pending_bytes);
    if (file->lost_count)
        text_format(text, size,
                    "%s: failed: %s. `spillway status --json` lists the bytes lost. To give up the "
                    "damaged logs, run: spillway discard %s",
                    path, cause, quoted(path).text);
    else if (file->known_state == STATUS_HELD)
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
