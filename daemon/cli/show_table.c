#include "daemon/cli/node_status.h"
#include "daemon/cli/output.h"
#include "daemon/cli/progress_meter.h"
#include "daemon/cli/show.h"

#include <inttypes.h>
#include <pwd.h>
#include <string.h>

enum { FINISHED_SHOWN = 10 };

struct columns {
    int user, job; /* widths; 0 leaves the column out */
};

static struct short_text user_name(const json_t *file)
{
    struct short_text name;
    const struct passwd *user = getpwuid((uid_t)field_number(file, "uid"));
    if (user)
        text_escape(name.text, sizeof name.text, user->pw_name);
    else
        text_format(name.text, sizeof name.text, "%" PRId64, field_number(file, "uid"));
    return name;
}

static struct short_text size_of(const json_t *object, const char *key)
{
    return text_size(field_number(object, key));
}

static void print_daemon(const json_t *snapshot, bool with_users)
{
    const json_t *daemon = json_object_get(snapshot, "daemon");
    const json_t *totals = json_object_get(snapshot, "totals");
    int64_t pid = field_number(daemon, "pid"), rate = field_number(totals, "rate");
    if (!pid) {
        bool silent = json_array_size(json_object_get(snapshot, "silent"));
        printf("Daemon  %s\nSpool   %s%s\n", silent ? "no answer" : "not running; a job starts it",
               field_text(daemon, "spool"), silent ? "" : ", nothing pending");
        return;
    }
    size_t users = json_array_size(json_object_get(snapshot, "daemons"));
    if (with_users)
        printf("Service pid %" PRId64 ", %zu user%s", pid, users, users == 1 ? "" : "s");
    else
        printf("Daemon  pid %" PRId64 "%s", pid,
               field_flag(daemon, "on_demand") ? ", started on demand"
               : field_flag(daemon, "service") ? ", under the service"
                                               : "");
    if (field_number(daemon, "bandwidth"))
        printf(", limited to %s/s", size_of(daemon, "bandwidth").text);
    puts(field_flag(daemon, "paused") ? ", paused (to go on: spillway resume)" : "");
    printf("Spool   %s, %s used", field_text(daemon, "spool"), size_of(daemon, "used_bytes").text);
    if (!with_users)
        printf(" of %s", size_of(daemon, "capacity_bytes").text);
    printf("\nTotal   %s staged, %s drained, %s pending", size_of(totals, "staged_bytes").text,
           size_of(totals, "drained_bytes").text, size_of(totals, "pending_bytes").text);
    int64_t pending = field_number(totals, "pending_bytes");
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

static void print_file(const json_t *file, struct columns columns)
{
    int64_t pending = field_number(file, "pending_bytes"), rate = field_number(file, "rate");
    struct short_text speed = {"-"}, left = {"-"};
    if (rate && pending) {
        text_format(speed.text, sizeof speed.text, "%s/s", text_size(rate).text);
        left = text_duration((double)pending / (double)rate);
    }
    struct short_text bar = progress_bar(field_number(file, "drained_bytes"), pending);
    struct short_text staged = size_of(file, "staged_bytes"), owed = text_size(pending);
    struct short_text user = columns.user ? user_name(file) : (struct short_text){""};
    const char *job = field_text(file, "job");
    print_row(columns, (const char *const[]){field_text(file, "state"), bar.text, staged.text,
                                             owed.text, speed.text, left.text, user.text,
                                             *job ? job : "-", field_text(file, "path")});
}

static bool is_finished(const json_t *file)
{
    return field_is(file, "state", "done") || field_is(file, "state", "aborted");
}

static void print_files(const json_t *files, bool with_users)
{
    struct columns columns = {0};
    size_t finished = 0, i;
    json_t *file;
    json_array_foreach(files, i, file) {
        int job = (int)strnlen(field_text(file, "job"), JOB_SIZE);
        int user = with_users ? (int)strlen(user_name(file).text) : 0;
        columns.job = job ? MAX(columns.job, MAX(job, 3)) : columns.job;
        columns.user = user ? MAX(columns.user, MAX(user, 4)) : columns.user;
        finished += is_finished(file);
    }
    putchar('\n');
    print_row(columns, (const char *const[]){"STATE", "DRAINED", "STAGED", "PENDING", "RATE",
                                             "LEFT", "USER", "JOB", "FILE"});
    json_array_foreach(files, i, file) {
        if (!is_finished(file))
            print_file(file, columns);
    }
    size_t shown = 0;
    for (i = json_array_size(files); i-- > 0 && shown < FINISHED_SHOWN;) {
        if (is_finished(json_array_get(files, i))) {
            print_file(json_array_get(files, i), columns);
            shown++;
        }
    }
    if (finished > shown)
        printf("and %zu more finished; --json lists them\n", finished - shown);
}

void show_table(const json_t *snapshot, bool with_users)
{
    const json_t *files = json_object_get(snapshot, "files");
    print_daemon(snapshot, with_users);
    if (json_array_size(files))
        print_files(files, with_users);
    size_t i;
    json_t *file;
    json_array_foreach(files, i, file) {
        struct long_text advice;
        if (file_is_stuck(file)) {
            file_explain(file, advice.text, sizeof advice.text);
            printf("\n%s\n", escaped(advice.text).text);
        } else if (*field_text(file, "error")) {
            printf("\n%s: %s\n", field_text(file, "path"), field_text(file, "error"));
        }
    }
}
