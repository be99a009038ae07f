#include "daemon/cli/summary.h"

#include "common/base/say.h"
#include "common/base/text.h"
#include "common/format/reasons.h"
#include "daemon/cli/job_report.h"

#include <string.h>

/* A shorter wait is not worth weaker guarantees. */
#define ADVICE_FROM_NS INT64_C(500000000)

#define REASON_ROW(name, why) {#name, why},
static const struct {
    const char *key, *why;
} reasons[] = {DIRECT_REASONS(REASON_ROW)};

static void say_bytes(const struct job_report *report)
{
    size_t files = report->files;
    char exchanged[80] = "";
    if (report->exchanged_bytes)
        text_format(exchanged, sizeof exchanged, "; %s moved between nodes",
                    text_size(report->exchanged_bytes).text);
    say(SAY_WARN, "%s staged, %s written directly, in %zu file%s%s",
        text_size(report->staged_bytes).text, text_size(report->direct_bytes).text, files,
        files == 1 ? "" : "s", exchanged);
    for (size_t at = 0; at < report->reason_count; at++) {
        const char *reason = report->reasons[at].reason, *why = reason;
        for (size_t i = 0; i < COUNT_OF(reasons); i++)
            why = strcmp(reason, reasons[i].key) ? why : reasons[i].why;
        say(SAY_WARN, "%s direct: %s", text_size(report->reasons[at].bytes).text, why);
    }
}

static struct short_text time_of(int64_t nanoseconds)
{
    return text_duration((double)nanoseconds / 1e9);
}

static void say_blocked(const struct process_times *times)
{
    const struct blocked *in = &times->blocked;
    const struct {
        int64_t ns;
        const char *name;
    } phases[] = {{in->write_ns, "writes"}, {in->open_ns, "open"},
                  {in->fence_ns, "fences"}, {in->sync_ns, "sync"},
                  {in->close_ns, "close"},  {in->finalize_ns, "MPI_Finalize"}};
    char parts[320] = "";
    for (size_t i = 0; i < COUNT_OF(phases); i++) {
        size_t used = strlen(parts);
        if (i == 0 || phases[i].ns)
            text_format(parts + used, sizeof parts - used, "%s%s in %s", used ? ", " : "",
                        time_of(phases[i].ns).text, phases[i].name);
    }
    say(SAY_WARN, "blocked for %s: %s", time_of(times->all_ns).text, parts);
}

static void say_advice(const struct process_times *times)
{
    int64_t close = times->avoidable_close_ns;
    int64_t sync = times->avoidable_sync_ns;
    int64_t waited = close + sync;
    if (waited < ADVICE_FROM_NS || waited <= times->all_ns / 2)
        return;
    bool in_sync = sync > waited / 10, in_close = close > waited / 10;
    /* What a local sync no longer waits for, a waiting close would. */
    bool early_close = times->waited_in_close;
    say(SAY_WARN,
        "most of that, %s, was waiting for the drain in %s; to hide it behind compute, use%s%s "
        "(man spillway says what that gives up)",
        time_of(waited).text,
        in_sync && in_close ? "sync and close"
        : in_sync           ? "sync"
                            : "close",
        in_sync ? " --sync=local" : "", early_close ? " --close=finalize" : "");
}

bool summary_say(FILE *lines)
{
    struct job_report report = job_report_read(lines);
    if (report.files) {
        say_bytes(&report);
        say_blocked(&report.slowest);
        say_advice(&report.slowest);
    }
    if (report.detached)
        say(SAY_WARN, "files may still be draining; before using one, run: spillway wait FILE");
    job_report_free(&report);
    return report.files > 0;
}
