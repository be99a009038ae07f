/* Prometheus's text format. A daemon's figures carry its user's uid, because its counters start
 * again when it does: a sum over users would fall without reaching zero. */
#include "daemon/cli/node_status.h"
#include "daemon/cli/output.h"
#include "daemon/cli/show.h"

#include <inttypes.h>
#include <string.h>

static const struct metric {
    const char *name, *key, *help;
    bool in_totals;
} metrics[] = {
    {"paused", "paused", "Whether background draining is paused.", false},
    {"spool_used_bytes", "used_bytes", "Spool space that holds logs.", false},
    {"spool_recycled_bytes", "recycled_bytes", "Spool space kept for later logs.", false},
    {"spool_capacity_bytes", "capacity_bytes", "The most spool space that the user may take.",
     false},
    {"bandwidth_limit_bytes_per_second", "bandwidth", "The node's drain limit, or 0.", false},
    {"pending_bytes", "pending_bytes", "Payload that is not yet durable in its files.", true},
    {"drain_rate_bytes_per_second", "rate", "The present drain rate.", true},
    {"staged_bytes_total", "staged_bytes", "Payload written to the spool.", true},
    {"drained_bytes_total", "drained_bytes", "Payload made durable in its files.", true},
    {"target_writes_total", "target_writes", "Write calls to the target files.", true},
    {"target_bytes_total", "target_bytes", "Bytes written to the target files.", true},
    {"fences_total", "fences", "Requests to drain a file at once.", true},
    {"retries_total", "retries", "Drains tried again after an error.", true},
};

static void print_family(const char *name, const char *help)
{
    const char *last = strrchr(name, '_');
    printf("# HELP spillway_%s %s\n# TYPE spillway_%s %s\n", name, help, name,
           last && !strcmp(last, "_total") ? "counter" : "gauge");
}

static void print_metric(const struct metric *metric, const json_t *daemons)
{
    size_t i;
    json_t *daemon;
    print_family(metric->name, metric->help);
    json_array_foreach(daemons, i, daemon) {
        const json_t *from = metric->in_totals ? json_object_get(daemon, "totals") : daemon;
        printf("spillway_%s{uid=\"%" PRId64 "\"} %" PRId64 "\n", metric->name,
               field_number(daemon, "uid"),
               field_number(from, metric->key) + field_flag(from, metric->key));
    }
}

static void print_states(const json_t *files)
{
    static const char *const states[] = {"open", "draining", "failed", "held"};
    print_family("files", "Unfinished files on this node.");
    for (size_t state = 0; state < COUNT_OF(states); state++) {
        size_t count = 0, i;
        json_t *file;
        json_array_foreach(files, i, file) {
            count += field_is(file, "state", states[state]);
        }
        printf("spillway_files{state=\"%s\"} %zu\n", states[state], count);
    }
}

/* The text is printable already, so only these two characters need care. */
static void print_label(const json_t *file, const char *key)
{
    printf(",%s=\"", !strcmp(key, "job") ? "job_id" : key); /* Prometheus sets `job` itself */
    for (const char *at = field_text(file, key); *at; at++) {
        if (*at == '"' || *at == '\\')
            putchar('\\');
        putchar(*at);
    }
    putchar('"');
}

/* Files with the same labels are summed: one repeated series would spoil the whole scrape. */
static void print_files(const json_t *files)
{
    json_t *series = json_object(), *file;
    size_t i;
    json_array_foreach(files, i, file) {
        if (!file_is_stuck(file) && !file_is_pending(file))
            continue;
        json_t *labels =
            json_pack("[OOOO]", json_object_get(file, "uid"), json_object_get(file, "path"),
                      json_object_get(file, "job"), json_object_get(file, "state"));
        char *key = json_dumps(labels, JSON_COMPACT);
        json_t *sum = json_copy(file);
        set_number(sum, "pending_bytes",
                   add_numbers(field_number(file, "pending_bytes"),
                               field_number(json_object_get(series, key), "pending_bytes")));
        json_object_set_new(series, key, sum);
        json_decref(labels);
        free(key);
    }
    print_family("file_pending_bytes", "Payload that an unfinished file still lacks.");
    const char *key;
    json_object_foreach(series, key, file) {
        printf("spillway_file_pending_bytes{uid=\"%" PRId64 "\"", field_number(file, "uid"));
        print_label(file, "path");
        print_label(file, "job");
        print_label(file, "state");
        printf("} %" PRId64 "\n", field_number(file, "pending_bytes"));
    }
    json_decref(series);
}

void show_metrics(const json_t *snapshot)
{
    const json_t *daemons = json_object_get(snapshot, "daemons");
    print_family("build_info", "The version of the spillway command.");
    puts("spillway_build_info{version=\"" SPILLWAY_VERSION "\"} 1");
    print_family("up", "Whether the daemon answers, or for root, the service runs.");
    printf("spillway_up %d\n", field_number(json_object_get(snapshot, "daemon"), "pid") > 0);
    print_family("silent_daemons", "Spool folders with logs or a daemon that gave no answer.");
    printf("spillway_silent_daemons %zu\n", json_array_size(json_object_get(snapshot, "silent")));
    for (size_t i = 0; i < COUNT_OF(metrics); i++)
        print_metric(&metrics[i], daemons);
    print_states(json_object_get(snapshot, "files"));
    print_files(json_object_get(snapshot, "files"));
}
