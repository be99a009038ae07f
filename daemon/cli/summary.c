#include "daemon/cli/summary.h"

#include "common/base/say.h"
#include "common/base/sys.h"
#include "common/base/text.h"
#include "common/format/reasons.h"
#include "daemon/cli/job_report.h"
#include "daemon/cli/output.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* A shorter wait is not worth weaker guarantees. */
#define ADVICE_FROM_NS INT64_C(500000000)
/* Less may be no more than the terminal's text and MPI's own business. */
#define OUTSIDE_FROM_BYTES MIB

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
    } phases[] = {{in->write_ns, "writes"},         {in->open_ns, "open"},
                  {in->fence_ns, "fences"},         {in->sync_ns, "sync"},
                  {in->close_ns, "close"},          {in->posix_ns, "POSIX calls"},
                  {in->finalize_ns, "MPI_Finalize"}};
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
    const struct {
        const struct avoidable *wait;
        const char *name, *option;
    } keys[] = {{&times->sync, "sync", " --sync=local"},
                {&times->close, "close", " --close=finalize"},
                {&times->rename, "renames", " --rename=defer"}};
    int64_t waited = times->sync.ns + times->close.ns + times->rename.ns;
    if (waited < ADVICE_FROM_NS || waited <= times->all_ns / 2)
        return;
    char calls[48] = "", options[64] = "";
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        size_t used = strlen(calls);
        if (keys[i].wait->ns > waited / 10)
            text_format(calls + used, sizeof calls - used, "%s%s", used ? " and " : "",
                        keys[i].name);
        /* What one call no longer waits for, a later one would. */
        used = strlen(options);
        if (*calls && keys[i].wait->is_set)
            text_copy(options + used, sizeof options - used, keys[i].option);
    }
    say(SAY_WARN,
        "most of that, %s, was waiting for the drain in %s; to hide it behind compute, use "
        "--overlap%s (man spillway says what that gives up)",
        time_of(waited).text, calls, options);
}

/* The kernel adds a child's count to that of the process that has waited for it. */
static int64_t output_of_children(void)
{
    char text[256] = "";
    int fd = open("/proc/self/io", O_RDONLY | O_CLOEXEC);
    bool known = fd >= 0 && sys_read_at(fd, text, sizeof text - 1, 0) > 0;
    sys_close(&fd);
    const char *count = known ? strstr(text, "wchar:") : NULL;
    return count ? strtoll(count + strlen("wchar:"), NULL, 10) : 0;
}

/* The ranks here may have made the direct writes of those on other hosts too, as aggregators. */
static int64_t outside_bytes(const struct output *output)
{
    double all_hosts = MAX((double)output->ranks / (double)output->processes, 1);
    double direct = MIN((double)output->direct_bytes * all_hosts, (double)NUMBER_MAX);
    return output->all_bytes - output->log_bytes - (int64_t)direct;
}

static void say_outside(const struct job_report *report, bool succeeded)
{
    int64_t ranks = report->output.processes;
    int64_t bytes = ranks                           ? outside_bytes(&report->output)
                    : report->is_empty && succeeded ? output_of_children()
                                                    : 0;
    char who[48] = "the command";
    if (ranks)
        text_format(who, sizeof who, "%" PRId64 " rank%s", ranks, ranks == 1 ? "" : "s");
    if (bytes >= OUTSIDE_FROM_BYTES)
        say(SAY_WARN, "%s wrote about %s outside MPI-IO, which cannot be staged", who,
            text_size(bytes).text);
}

static void say_unclosed(const struct job_report *report)
{
    say(SAY_WARN, "%zu file%s never closed, so the summary may fall short; see: spillway status %s",
        report->unclosed, report->unclosed == 1 ? " was" : "s were",
        quoted(report->last_unclosed).text);
}

void summary_say(FILE *lines, const char *rank, bool succeeded)
{
    struct job_report report = job_report_read(lines);
    if (report.files) {
        say_bytes(&report);
        say_blocked(&report.slowest);
        say_advice(&report.slowest);
    } else if (!rank && succeeded) {
        say(SAY_WARN, "nothing staged: no MPI-IO writes were reported on this host");
    }
    if (report.files || !rank || strcmp(rank, "0") == 0)
        say_outside(&report, succeeded);
    if (report.unclosed && !succeeded)
        say_unclosed(&report);
    if (report.detached)
        say(SAY_WARN, "files may still be draining; before using one, run: spillway wait FILE");
    job_report_free(&report);
}
