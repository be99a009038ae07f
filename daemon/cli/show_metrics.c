/* Prometheus's text format. A daemon's figures carry its user's uid, because its counters start
 * again when it does: a sum over users would fall without reaching zero. */
#include "daemon/cli/show_metrics.h"

#include "daemon/cli/output.h"

#include <inttypes.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>

#define AT(member) offsetof(struct daemon_status, member)

static const struct metric {
    const char *name;
    size_t offset; /* of its int64_t in struct daemon_status */
    const char *help;
} metrics[] = {
    {"spool_used_bytes", AT(used_bytes), "Spool space that holds logs."},
    {"spool_recycled_bytes", AT(recycled_bytes), "Spool space kept for later logs."},
    {"spool_capacity_bytes", AT(capacity_bytes), "The most spool space that the user may take."},
    {"bandwidth_limit_bytes_per_second", AT(bandwidth), "The node's drain limit, or 0."},
    {"pending_bytes", AT(totals.pending_bytes), "Payload that is not yet durable in its files."},
    {"drain_rate_bytes_per_second", AT(totals.rate), "The present drain rate."},
    {"staged_bytes_total", AT(totals.staged_bytes), "Payload written to the spool."},
    {"drained_bytes_total", AT(totals.drained_bytes), "Payload made durable in its files."},
    {"target_writes_total", AT(totals.target_writes), "Write calls to the target files."},
    {"target_bytes_total", AT(totals.target_bytes), "Bytes written to the target files."},
    {"fences_total", AT(totals.fences), "Requests to drain a file at once."},
    {"retries_total", AT(totals.retries), "Drains tried again after an error."},
};

static void print_family(const char *name, const char *help)
{
    const char *last = strrchr(name, '_');
    printf("# HELP spillway_%s %s\n# TYPE spillway_%s %s\n", name, help, name,
           last && !strcmp(last, "_total") ? "counter" : "gauge");
}

static void print_sample(const char *name, const struct daemon_status *daemon, int64_t value)
{
    printf("spillway_%s{uid=\"%" PRId64 "\"} %" PRId64 "\n", name, daemon->uid, value);
}

static void print_daemons(const struct daemon_status *daemons, size_t count)
{
    print_family("paused", "Whether background draining is paused.");
    for (size_t i = 0; i < count; i++)
        print_sample("paused", &daemons[i], daemons[i].paused);
    for (const struct metric *metric = metrics; metric < metrics + COUNT_OF(metrics); metric++) {
        print_family(metric->name, metric->help);
        for (size_t i = 0; i < count; i++)
            print_sample(metric->name, &daemons[i],
                         *(const int64_t *)((const char *)&daemons[i] + metric->offset));
    }
}

static void print_seconds(const struct node_status *node, const char *name, size_t offset,
                          const char *help)
{
    print_family(name, help);
    for (size_t i = 0; i < node->daemon_count; i++) {
        const struct daemon_status *daemon = &node->daemons[i];
        if (daemon->jobs.kept)
            printf("spillway_%s{uid=\"%" PRId64 "\"} %.3f\n", name, daemon->uid,
                   (double)*(const int64_t *)((const char *)daemon + offset) / 1e9);
    }
}

static void print_jobs(const struct node_status *node)
{
    print_seconds(node, "blocked_seconds_total", AT(jobs.blocked_ns),
                  "Time for which writing through MPI-IO has held up jobs.");
    print_seconds(node, "hidden_seconds_total", AT(jobs.hidden_ns),
                  "Time spent draining for which nobody waited.");
    print_family("direct_bytes_total", "Payload that jobs wrote directly, and why.");
    for (size_t i = 0; i < node->daemon_count; i++) {
        const struct daemon_status *daemon = &node->daemons[i];
        for (int reason = 0; daemon->jobs.kept && reason < REASON_COUNT; reason++)
            printf("spillway_direct_bytes_total{uid=\"%" PRId64 "\",reason=\"%s\"} %" PRId64 "\n",
                   daemon->uid, reason_key(reason), daemon->jobs.direct_bytes[reason]);
    }
}

static void print_states(const struct node_status *node)
{
    print_family("files", "Unfinished files on this node.");
    for (enum file_status_state state = STATUS_OPEN; state <= STATUS_HELD; state++) {
        size_t count = 0;
        for (size_t i = 0; i < node->file_count; i++)
            count += node->files[i].known_state == state;
        printf("spillway_files{state=\"%s\"} %zu\n", file_status_state_name(state), count);
    }
}

/* The text is printable already, so only these two characters need care. */
static void print_label(const char *name, const char *text)
{
    printf(",%s=\"", name);
    for (const char *at = text; *at; at++) {
        if (*at == '"' || *at == '\\')
            putchar('\\');
        putchar(*at);
    }
    putchar('"');
}

/* A file, as its labels, and the pending bytes of all files that have the same. */
struct series {
    const struct file_status *file;
    int64_t pending_bytes;
};

static int compare_labels(const void *one, const void *other)
{
    const struct file_status *a = ((const struct series *)one)->file;
    const struct file_status *b = ((const struct series *)other)->file;
    int order = (a->uid > b->uid) - (a->uid < b->uid);
    order = order ? order : strcmp(a->path, b->path);
    order = order ? order : strcmp(a->job, b->job);
    return order ? order : strcmp(a->state, b->state);
}

/* Files with the same labels are summed: one repeated series would spoil the whole scrape. */
static void print_files(const struct node_status *node)
{
    struct series *all = grow(NULL, node->file_count, sizeof *all);
    size_t count = 0;
    void *tree = NULL;
    for (size_t i = 0; i < node->file_count; i++) {
        const struct file_status *file = &node->files[i];
        if (!file_status_is_stuck(file) && !file_status_is_pending(file))
            continue;
        all[count] = (struct series){.file = file};
        struct series *series = find_or_insert(&tree, &all[count], compare_labels);
        count += series == &all[count];
        series->pending_bytes = add_numbers(series->pending_bytes, file->pending_bytes);
    }
    print_family("file_pending_bytes", "Payload that an unfinished file still lacks.");
    for (size_t i = 0; i < count; i++) {
        printf("spillway_file_pending_bytes{uid=\"%" PRId64 "\"", all[i].file->uid);
        print_label("path", all[i].file->path);
        print_label("job_id", all[i].file->job); /* Prometheus sets `job` itself */
        print_label("state", all[i].file->state);
        printf("} %" PRId64 "\n", all[i].pending_bytes);
        tdelete(&all[i], &tree, compare_labels);
    }
    free(all);
}

void show_metrics(const struct node_status *node)
{
    print_family("build_info", "The version of the spillway command.");
    puts("spillway_build_info{version=\"" SPILLWAY_VERSION "\"} 1");
    print_family("up", "Whether the daemon answers, or for root, the service runs.");
    printf("spillway_up %d\n", node->overall.pid > 0);
    print_family("silent_daemons", "Spool folders with logs or a daemon that gave no answer.");
    printf("spillway_silent_daemons %zu\n", node->silent_count);
    print_daemons(node->daemons, node->daemon_count);
    if (node->service)
        print_jobs(node);
    print_states(node);
    print_files(node);
}
