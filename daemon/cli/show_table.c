#include "daemon/cli/show_table.h"

#include "daemon/cli/output.h"
#include "daemon/cli/progress_meter.h"

#include <inttypes.h>
#include <pwd.h>
#include <string.h>

enum { FINISHED_SHOWN = 10 };

struct columns {
    int user, job; /* widths; 0 leaves the column out */
};

static struct short_text user_name(const struct file_status *file)
{
    struct short_text name;
    const struct passwd *user = getpwuid((uid_t)file->uid);
    if (user)
        text_escape(name.text, sizeof name.text, user->pw_name);
    else
        text_format(name.text, sizeof name.text, "%" PRId64, file->uid);
    return name;
}

static void print_daemon(const struct node_status *node, bool with_users)
{
    const struct daemon_status *daemon = &node->overall;
    const struct status_totals *totals = &daemon->totals;
    int64_t pid = daemon->pid, rate = totals->rate;
    if (!pid) {
        bool silent = node->silent_count;
        printf("Daemon  %s\nSpool   %s%s\n", silent ? "no answer" : "not running; a job starts it",
               daemon->spool, silent ? "" : ", nothing pending");
        return;
    }
    size_t users = node->daemon_count;
    if (with_users)
        printf("Service pid %" PRId64 ", %zu user%s", pid, users, users == 1 ? "" : "s");
    else
        printf("Daemon  pid %" PRId64 "%s", pid,
               daemon->on_demand ? ", started on demand"
               : node->service   ? ", under the service"
                                 : "");
    if (daemon->bandwidth)
        printf(", limited to %s/s", text_size(daemon->bandwidth).text);
    puts(daemon->paused ? ", paused (to go on: spillway resume)" : "");
    printf("Spool   %s, %s used", daemon->spool, text_size(daemon->used_bytes).text);
    if (!with_users)
        printf(" of %s", text_size(daemon->capacity_bytes).text);
    printf("\nTotal   %s staged, %s drained, %s pending", text_size(totals->staged_bytes).text,
           text_size(totals->drained_bytes).text, text_size(totals->pending_bytes).text);
    int64_t pending = totals->pending_bytes;
    if (rate && pending)
        printf(" at %s/s, about %s left", text_size(rate).text,
               text_duration((double)pending / (double)rate).text);
    putchar('\n');
}

static void print_row(struct columns columns, const char *const cells[9])
{
    printf("%-8s  %-23s  %10s  %10s  %12s  %11s  ", cells[0], cells[1], cells[2], cells[3],
           cells[4], cells[5]);
    if (columns.user)
        printf("%-*s  ", columns.user, cells[6]);
    if (columns.job)
        printf("%-*s  ", columns.job, cells[7]);
    puts(cells[8]);
}

static void print_file(const struct file_status *file, struct columns columns)
{
    int64_t pending = file->pending_bytes, rate = file->rate;
    struct short_text speed = {"-"}, left = {"-"};
    if (rate && pending) {
        text_format(speed.text, sizeof speed.text, "%s/s", text_size(rate).text);
        left = text_duration((double)pending / (double)rate);
    }
    struct short_text bar = progress_bar(file->drained_bytes, pending);
    struct short_text staged = text_size(file->staged_bytes), owed = text_size(pending);
    struct short_text user = columns.user ? user_name(file) : (struct short_text){""};
    const char *job = file->job;
    print_row(columns,
              (const char *const[]){file->state, bar.text, staged.text, owed.text, speed.text,
                                    left.text, user.text, *job ? job : "-", file->path});
}

static bool is_finished(const struct file_status *file)
{
    return file->known_state == STATUS_DONE || file->known_state == STATUS_ABORTED;
}

static void print_files(const struct node_status *node, bool with_users)
{
    struct columns columns = {0};
    size_t finished = 0;
    for (size_t i = 0; i < node->file_count; i++) {
        const struct file_status *file = &node->files[i];
        int job = (int)strnlen(file->job, JOB_SIZE);
        int user = with_users ? (int)strlen(user_name(file).text) : 0;
        columns.job = job ? MAX(columns.job, MAX(job, 3)) : columns.job;
        columns.user = user ? MAX(columns.user, MAX(user, 4)) : columns.user;
        finished += is_finished(file);
    }
    putchar('\n');
    print_row(columns, (const char *const[]){"STATE", "DRAINED", "STAGED", "PENDING", "RATE",
                                             "LEFT", "USER", "JOB", "FILE"});
    for (size_t i = 0; i < node->file_count; i++) {
        const struct file_status *file = &node->files[i];
        if (!is_finished(file))
            print_file(file, columns);
    }
    size_t shown = 0;
    for (size_t i = node->file_count; i-- > 0 && shown < FINISHED_SHOWN;) {
        if (is_finished(&node->files[i])) {
            print_file(&node->files[i], columns);
            shown++;
        }
    }
    if (finished > shown)
        printf("and %zu more finished; --json lists them\n", finished - shown);
}

void show_table(const struct node_status *node, bool with_users)
{
    print_daemon(node, with_users);
    if (node->file_count)
        print_files(node, with_users);
    for (size_t i = 0; i < node->file_count; i++) {
        const struct file_status *file = &node->files[i];
        struct long_text advice;
        if (file_status_is_stuck(file)) {
            file_status_explain(file, advice.text, sizeof advice.text);
            printf("\n%s\n", escaped(advice.text).text);
        } else if (*file->error) {
            printf("\n%s: %s\n", file->path, file->error);
        }
        if (file->deferred)
            printf("\n%s: deferred renames and deletions: %" PRId64
                   ". To list them: spillway status %s\n",
                   file->path, file->deferred, quoted(file->path).text);
    }
}
