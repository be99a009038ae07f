#include "daemon/cli/summary.h"

#include "common/base/say.h"
#include "common/base/text.h"
#include "common/format/reasons.h"
#include "daemon/cli/output.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* A shorter wait is not worth weaker guarantees. */
#define ADVICE_FROM_NS INT64_C(500000000)

#define REASON_ROW(name, why) {#name, why},
static const struct {
    const char *key, *why;
} reasons[] = {DIRECT_REASONS(REASON_ROW)};

static const struct {
    const char *key, *name;
} phases[] = {{"write_ns", "writes"}, {"open_ns", "open"},   {"fence_ns", "fences"},
              {"sync_ns", "sync"},    {"close_ns", "close"}, {"finalize_ns", "MPI_Finalize"}};

struct summary {
    json_t *direct;    /* bytes by reason */
    json_t *paths;     /* a set */
    json_t *processes; /* by pid: nanoseconds by phase, and those that a setting would hide */
    int64_t staged, direct_bytes, exchanged;
    bool detached;
};

static void add_to(json_t *sums, const char *key, int64_t amount)
{
    set_number(sums, key, add_numbers(field_number(sums, key), amount));
}

/* Processes wait side by side, so times are summed only within each. */
static void add_times(struct summary *summary, const json_t *line)
{
    char pid[24];
    text_format(pid, sizeof pid, "%" PRId64, field_number(line, "pid"));
    if (!json_object_get(summary->processes, pid))
        json_object_set_new(summary->processes, pid, json_object());
    json_t *times = json_object_get(summary->processes, pid);
    for (size_t i = 0; i < COUNT_OF(phases); i++) {
        add_to(times, phases[i].key, field_number(line, phases[i].key));
        add_to(times, "all", field_number(line, phases[i].key));
    }
    bool staged = field_number(line, "staged_bytes");
    if (staged && field_is(line, "close", "wait")) {
        add_to(times, "avoidable_close", field_number(line, "close_ns"));
        add_to(times, "waiting_closes", 1);
    }
    if (staged && field_is(line, "sync", "global"))
        add_to(times, "avoidable_sync", field_number(line, "sync_ns"));
}

static void add_line(struct summary *summary, const json_t *line)
{
    int64_t staged = field_number(line, "staged_bytes"), direct = 0;
    json_t *by_reason = json_object_get(line, "direct"), *value;
    const char *reason;
    json_object_foreach(by_reason, reason, value) {
        add_to(summary->direct, reason, field_number(by_reason, reason));
        direct = add_numbers(direct, field_number(by_reason, reason));
    }
    if (staged || direct)
        json_object_set_new(summary->paths, field_text(line, "path"), json_true());
    summary->staged = add_numbers(summary->staged, staged);
    summary->direct_bytes = add_numbers(summary->direct_bytes, direct);
    summary->exchanged = add_numbers(summary->exchanged, field_number(line, "exchanged_bytes"));
    summary->detached |= staged && field_is(line, "close", "detach");
    add_times(summary, line);
}

static void say_bytes(const struct summary *summary)
{
    size_t files = json_object_size(summary->paths);
    char exchanged[80] = "";
    if (summary->exchanged)
        text_format(exchanged, sizeof exchanged, "; %s moved between nodes",
                    text_size(summary->exchanged).text);
    say(SAY_WARN, "%s staged, %s written directly, in %zu file%s%s",
        text_size(summary->staged).text, text_size(summary->direct_bytes).text, files,
        files == 1 ? "" : "s", exchanged);
    const char *reason;
    json_t *bytes;
    json_object_foreach(summary->direct, reason, bytes) {
        const char *why = reason;
        for (size_t i = 0; i < COUNT_OF(reasons); i++)
            why = strcmp(reason, reasons[i].key) ? why : reasons[i].why;
        say(SAY_WARN, "%s direct: %s", text_size(json_integer_value(bytes)).text, why);
    }
}

static struct short_text time_of(int64_t nanoseconds)
{
    return text_duration((double)nanoseconds / 1e9);
}

static void say_blocked(const json_t *times)
{
    char parts[320] = "";
    for (size_t i = 0; i < COUNT_OF(phases); i++) {
        size_t used = strlen(parts);
        if (i == 0 || field_number(times, phases[i].key))
            text_format(parts + used, sizeof parts - used, "%s%s in %s", used ? ", " : "",
                        time_of(field_number(times, phases[i].key)).text, phases[i].name);
    }
    say(SAY_WARN, "blocked for %s: %s", time_of(field_number(times, "all")).text, parts);
}

static void say_advice(const json_t *times)
{
    int64_t close = field_number(times, "avoidable_close");
    int64_t sync = field_number(times, "avoidable_sync");
    int64_t waited = close + sync;
    if (waited < ADVICE_FROM_NS || waited <= field_number(times, "all") / 2)
        return;
    bool in_sync = sync > waited / 10, in_close = close > waited / 10;
    /* What a local sync no longer waits for, a waiting close would. */
    bool early_close = field_number(times, "waiting_closes");
    say(SAY_WARN,
        "most of that, %s, was waiting for the drain in %s; to hide it behind compute, use%s%s "
        "(man spillway says what that gives up)",
        time_of(waited).text,
        in_sync && in_close ? "sync and close"
        : in_sync           ? "sync"
                            : "close",
        in_sync ? " --sync=local" : "", early_close ? " --close=finalize" : "");
}

bool summary_say(FILE *report)
{
    struct summary summary = {
        .direct = json_object(), .paths = json_object(), .processes = json_object()};
    char *text = NULL;
    for (size_t room = 0; getline(&text, &room, report) > 0;) {
        json_t *line = json_loads(text, 0, NULL);
        if (json_is_object(line)) /* a job that was killed may have left half a line */
            add_line(&summary, line);
        json_decref(line);
    }
    free(text);
    json_t *slowest = NULL, *times;
    const char *pid;
    json_object_foreach(summary.processes, pid, times) {
        if (field_number(times, "all") >= field_number(slowest, "all"))
            slowest = times;
    }
    bool wrote = json_object_size(summary.paths);
    if (wrote) {
        say_bytes(&summary);
        say_blocked(slowest);
        say_advice(slowest);
    }
    if (summary.detached)
        say(SAY_WARN, "files may still be draining; before using one, run: spillway wait FILE");
    json_decref(summary.direct);
    json_decref(summary.paths);
    json_decref(summary.processes);
    return wrote;
}
