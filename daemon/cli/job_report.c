#include "daemon/cli/job_report.h"

#include "daemon/cli/json_fields.h"
#include "daemon/cli/output.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>

/* One process's account of one file. */
struct line {
    int64_t pid, staged_bytes, exchanged_bytes;
    int64_t rename_ns; /* a part of posix_ns */
    char *path, *overlap, *close, *sync, *rename;
    bool close_is_set, sync_is_set, rename_is_set;
    struct blocked blocked;
};

static const struct field line_fields[] = {
    FIELD(line, pid, NUMBER),
    FIELD(line, staged_bytes, NUMBER),
    FIELD(line, exchanged_bytes, NUMBER),
    FIELD(line, rename_ns, NUMBER),
    FIELD(line, path, TEXT),
    FIELD(line, overlap, TEXT),
    FIELD(line, close, TEXT),
    FIELD(line, sync, TEXT),
    FIELD(line, rename, TEXT),
    FIELD(line, close_is_set, FLAG),
    FIELD(line, sync_is_set, FLAG),
    FIELD(line, rename_is_set, FLAG),
    {0},
};

static const struct field blocked_fields[] = {
    FIELD(blocked, write_ns, NUMBER),    FIELD(blocked, open_ns, NUMBER),
    FIELD(blocked, fence_ns, NUMBER),    FIELD(blocked, sync_ns, NUMBER),
    FIELD(blocked, close_ns, NUMBER),    FIELD(blocked, posix_ns, NUMBER),
    FIELD(blocked, finalize_ns, NUMBER), {0},
};

struct reading {
    struct job_report report;
    void *paths, *processes; /* trees */
    json_t *open_paths;      /* an array, oldest first */
};

static int compare_paths(const void *a, const void *b)
{
    return strcmp(a, b);
}

static int compare_pids(const void *one, const void *other)
{
    const struct process_times *a = one, *b = other;
    return (a->pid > b->pid) - (a->pid < b->pid);
}

static void add_path(struct reading *reading, const char *path)
{
    char *copy = copy_of(path);
    if (find_or_insert(&reading->paths, copy, compare_paths) == copy)
        reading->report.files++;
    else
        free(copy);
}

static struct process_times *times_of(struct reading *reading, int64_t pid)
{
    struct process_times *fresh = grow(NULL, 1, sizeof *fresh);
    *fresh = (struct process_times){.pid = pid};
    struct process_times *times = find_or_insert(&reading->processes, fresh, compare_pids);
    if (times != fresh)
        free(fresh);
    return times;
}

/* Under `overlap`, a close that waits unasked had no choice. */
static void add_avoidable(struct avoidable *sum, const struct line *line, struct avoidable one)
{
    if (!line->staged_bytes || !one.waits || (!one.is_set && !strcmp(line->overlap, "enable")))
        return;
    *sum = (struct avoidable){add_numbers(sum->ns, one.ns), true, sum->is_set || one.is_set};
}

static void add_times(struct reading *reading, const struct line *line)
{
    struct process_times *times = times_of(reading, line->pid);
    const struct blocked *in = &line->blocked;
    fields_add(blocked_fields, &times->blocked, in);
    const int64_t parts[] = {in->write_ns, in->open_ns,  in->fence_ns,   in->sync_ns,
                             in->close_ns, in->posix_ns, in->finalize_ns};
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        times->all_ns = add_numbers(times->all_ns, parts[i]);
    add_avoidable(
        &times->close, line,
        (struct avoidable){in->close_ns, !strcmp(line->close, "wait"), line->close_is_set});
    add_avoidable(
        &times->sync, line,
        (struct avoidable){in->sync_ns, !strcmp(line->sync, "global"), line->sync_is_set});
    add_avoidable(&times->rename, line,
                  (struct avoidable){0, !strcmp(line->rename, "wait"), line->rename_is_set});
    /* The process reports its renames last, in a line that names no file. */
    if (times->rename.waits)
        times->rename.ns = add_numbers(times->rename.ns, line->rename_ns);
    if (times->all_ns >= reading->report.slowest.all_ns)
        reading->report.slowest = *times;
}

static void add_direct(struct job_report *report, const char *reason, int64_t bytes)
{
    size_t i = 0;
    while (i < report->reason_count && strcmp(report->reasons[i].reason, reason) != 0)
        i++;
    if (i == report->reason_count) {
        report->reasons = grow(report->reasons, ++report->reason_count, sizeof *report->reasons);
        report->reasons[i] = (struct direct_bytes){.reason = copy_of(reason)};
    }
    report->reasons[i].bytes = add_numbers(report->reasons[i].bytes, bytes);
    report->direct_bytes = add_numbers(report->direct_bytes, bytes);
}

/* The program may have renamed the file meanwhile, and then the newest is the best guess. */
static void note_closed(json_t *open_paths, const json_t *path)
{
    size_t count = json_array_size(open_paths), at = count;
    while (at > 0 && !json_equal(json_array_get(open_paths, at - 1), path))
        at--;
    if (count)
        json_array_remove(open_paths, (at ? at : count) - 1);
}

static void add_output(struct output *output, const json_t *object)
{
    const json_t *all = json_object_get(object, "output");
    output->processes += all != NULL;
    output->all_bytes = add_numbers(output->all_bytes, number_from_json(all));
    output->log_bytes =
        add_numbers(output->log_bytes, number_from_json(json_object_get(object, "log_output")));
    output->direct_bytes = add_numbers(output->direct_bytes,
                                       number_from_json(json_object_get(object, "direct_output")));
    output->ranks = MAX(output->ranks, number_from_json(json_object_get(object, "ranks")));
}

static void add_line(struct reading *reading, const json_t *object)
{
    struct job_report *report = &reading->report;
    report->is_empty = false;
    add_output(&report->output, object);
    if (json_is_string(json_object_get(object, "opened")))
        json_array_append(reading->open_paths, json_object_get(object, "opened"));
    if (json_is_string(json_object_get(object, "closed")))
        note_closed(reading->open_paths, json_object_get(object, "closed"));
    struct line line;
    fields_read(line_fields, object, &line);
    fields_read(blocked_fields, object, &line.blocked);
    bool wrote = line.staged_bytes > 0;
    json_t *direct = json_object_get(object, "direct"), *bytes;
    const char *reason;
    json_object_foreach(direct, reason, bytes) {
        add_direct(report, reason, number_from_json(bytes));
        wrote |= number_from_json(bytes) > 0;
    }
    if (wrote)
        add_path(reading, line.path);
    report->staged_bytes = add_numbers(report->staged_bytes, line.staged_bytes);
    report->exchanged_bytes = add_numbers(report->exchanged_bytes, line.exchanged_bytes);
    report->detached |= line.staged_bytes && !strcmp(line.close, "detach");
    add_times(reading, &line);
    fields_free(line_fields, &line);
}

struct job_report job_report_read(FILE *lines)
{
    struct reading reading = {.report.is_empty = true, .open_paths = json_array()};
    char *text = NULL;
    for (size_t room = 0; getline(&text, &room, lines) > 0;) {
        json_t *object = json_loads(text, 0, NULL);
        if (json_is_object(object)) /* a job that was killed may have left half a line */
            add_line(&reading, object);
        json_decref(object);
    }
    free(text);
    size_t unclosed = reading.report.unclosed = json_array_size(reading.open_paths);
    if (unclosed)
        reading.report.last_unclosed =
            copy_of(json_string_value(json_array_get(reading.open_paths, unclosed - 1)));
    json_decref(reading.open_paths);
    tdestroy(reading.paths, free);
    tdestroy(reading.processes, free);
    return reading.report;
}

void job_report_free(struct job_report *report)
{
    for (size_t i = 0; i < report->reason_count; i++)
        free(report->reasons[i].reason);
    free(report->reasons);
    free(report->last_unclosed);
}
