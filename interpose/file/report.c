/* Appends lines of JSON to the file that SPILLWAY_REPORT names. On a host where that file does not
 * exist, the first rank sums up by itself. */
#include "interpose/file/report.h"

#include "common/base/sys.h"
#include "common/base/text.h"
#include "interpose/mpi/real.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define REASON_TEXT(name, why) #name,
static const char *const reasons[] = {DIRECT_REASONS(REASON_TEXT)};

static _Atomic int64_t untold_staged, untold_direct, untold_ns;

bool report_is_wanted(void)
{
    const char *path = getenv("SPILLWAY_REPORT");
    return path && *path;
}

static bool wants_summary(void)
{
    return getenv("SPILLWAY_SUMMARY") != NULL;
}

/* One write, so that lines of several processes do not mix. */
static bool append(const char *line, size_t size)
{
    const char *path = getenv("SPILLWAY_REPORT");
    int flags = O_WRONLY | O_APPEND | O_CLOEXEC | (wants_summary() ? 0 : O_CREAT);
    int fd = path ? open(path, flags, 0666) : -1;
    bool written = fd >= 0 && write(fd, line, size) == (ssize_t)size;
    sys_close(&fd);
    return written;
}

static void print_path(FILE *out, const char *path)
{
    char text[4 * PATH_MAX];
    text_escape(text, sizeof text, path);
    for (const char *at = text; *at; at++)
        fprintf(out, "%s%c", *at == '"' || *at == '\\' ? "\\" : "", *at);
}

void report_file(const char *path, const struct tally *tally, const struct settings *settings,
                 uint32_t nodes, int64_t domain_size)
{
    char *line = NULL, close[16], sync[16];
    size_t size = 0;
    FILE *out = report_is_wanted() ? open_memstream(&line, &size) : NULL;
    if (!out)
        return;
    settings_format(settings, SETTING_CLOSE, close, sizeof close);
    settings_format(settings, SETTING_SYNC, sync, sizeof sync);
    fputs("{\"path\":\"", out);
    print_path(out, path);
    fprintf(out, "\",\"pid\":%d,\"nodes\":%u,\"close\":\"%s\",\"sync\":\"%s\"", getpid(), nodes,
            close, sync);
    fprintf(out, ",\"domain_size\":%" PRId64, domain_size);
#define FIELD(half, name) fprintf(out, ",\"" #name "\":%" PRId64, tally->half.name)
    FIELD(sums, staged_bytes);
    FIELD(sums, exchanged_bytes);
    FIELD(sums, fences);
    FIELD(times, open_ns);
    FIELD(times, write_ns);
    FIELD(times, fence_ns);
    FIELD(times, sync_ns);
    FIELD(times, close_ns);
    fputs(",\"direct\":{", out);
    int64_t direct = 0;
    for (int i = 0; i < REASON_COUNT; i++) {
        if (tally->sums.direct[i])
            fprintf(out, "%s\"%s\":%" PRId64, direct ? "," : "", reasons[i], tally->sums.direct[i]);
        direct += tally->sums.direct[i];
    }
    fputs("}}\n", out);
    if (fclose(out) != 0 || !append(line, size)) {
        untold_staged += tally->sums.staged_bytes;
        untold_direct += direct;
        untold_ns += tally->times.open_ns + tally->times.write_ns + tally->times.fence_ns +
                     tally->times.sync_ns + tally->times.close_ns;
    }
    free(line);
}

void report_finish(int64_t finalize_ns)
{
    char line[80];
    int size = snprintf(line, sizeof line, "{\"pid\":%d,\"finalize_ns\":%" PRId64 "}\n", getpid(),
                        finalize_ns);
    if (finalize_ns && report_is_wanted() && !append(line, (size_t)size))
        untold_ns += finalize_ns;
    if (untold_staged + untold_direct > 0 && wants_summary() && mpi_is_first())
        say(SAY_WARN, "in the files of rank 0, %s staged and %s written directly; blocked for %s",
            text_size(untold_staged).text, text_size(untold_direct).text,
            text_duration((double)untold_ns / 1e9).text);
}
