/* Appends lines of JSON to the file that SPILLWAY_REPORT names. On a host where that file does not
 * exist, the first rank sums up by itself. */
#include "interpose/file/report.h"

#include "common/base/sys.h"
#include "common/base/text.h"
#include "common/stage/writer.h"
#include "interpose/file/account.h"
#include "interpose/mpi/real.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static _Atomic int64_t untold_staged, untold_direct, untold_ns;
static _Atomic int64_t own_direct_bytes, posix_ns, rename_ns, deferrals;

static bool has_file(void)
{
    const char *path = getenv("SPILLWAY_REPORT");
    return path && *path;
}

bool report_is_wanted(void)
{
    return account_is_joined() || has_file();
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

void report_is_open(const char *path, bool is_open)
{
    char *line = NULL;
    size_t size = 0;
    FILE *out = wants_summary() ? open_memstream(&line, &size) : NULL;
    if (!out)
        return;
    fprintf(out, "{\"%s\":\"", is_open ? "opened" : "closed");
    print_path(out, path);
    fputs("\"}\n", out);
    if (fclose(out) == 0)
        (void)append(line, size);
    free(line);
}

void report_share(const struct tally *tally)
{
    own_direct_bytes += tally_direct_bytes(tally);
    account_add(tally, 0);
}

/* `overlap` and the keys that it stands for. It does not change one that is set itself. */
static void print_waits(FILE *out, const struct settings *settings)
{
    static const enum setting keys[] = {SETTING_OVERLAP, SETTING_CLOSE, SETTING_SYNC,
                                        SETTING_RENAME};
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        const char *key = setting_info(keys[i])->key;
        char value[16];
        settings_format(settings, keys[i], value, sizeof value);
        fprintf(out, ",\"%s\":\"%s\"", key, value);
        if (settings->origin[keys[i]] != FROM_DEFAULT)
            fprintf(out, ",\"%s_is_set\":true", key);
    }
}

void report_file(const char *path, const struct tally *tally, const struct settings *settings,
                 uint32_t nodes, int64_t domain_size)
{
    char *line = NULL;
    size_t size = 0;
    FILE *out = has_file() ? open_memstream(&line, &size) : NULL;
    if (!out)
        return;
    fputs("{\"path\":\"", out);
    print_path(out, path);
    fprintf(out, "\",\"pid\":%d,\"nodes\":%u", getpid(), nodes);
    print_waits(out, settings);
    fprintf(out, ",\"domain_size\":%" PRId64, domain_size);
#define FIELD(half, name) fprintf(out, ",\"" #name "\":%" PRId64, tally->half.name)
    FIELD(sums, staged_bytes);
    FIELD(sums, exchanged_bytes);
    FIELD(sums, fences);
    FIELD(sums, leased_bytes);
    FIELD(sums, won_bytes);
    FIELD(sums, read_from_logs);
    FIELD(sums, skipped_zeros);
    FIELD(times, open_ns);
    FIELD(times, write_ns);
    FIELD(times, fence_ns);
    FIELD(times, sync_ns);
    FIELD(times, close_ns);
    fputs(",\"direct\":{", out);
    for (int i = 0, shown = 0; i < REASON_COUNT; i++)
        if (tally->sums.direct[i])
            fprintf(out, "%s\"%s\":%" PRId64, shown++ ? "," : "", reason_key(i),
                    tally->sums.direct[i]);
    fputs("}}\n", out);
    if (fclose(out) != 0 || !append(line, size)) {
        untold_staged += tally->sums.staged_bytes;
        untold_direct += tally_direct_bytes(tally);
        untold_ns += tally_blocked_ns(tally);
    }
    free(line);
}

void report_posix_wait(int64_t ns)
{
    posix_ns += ns;
}

void report_deferral(void)
{
    deferrals++;
}

/* The front reports all that the kernel has seen this process write. This is MPI-IO's part of it.
 */
static void report_own_output(void)
{
    static atomic_flag told = ATOMIC_FLAG_INIT;
    char line[128];
    int ranks = 0;
    if (!wants_summary() || !bridge->finalizing || !mpi_has_world() ||
        atomic_flag_test_and_set(&told))
        return;
    PMPI_Comm_size(MPI_COMM_WORLD, &ranks);
    text_format(line, sizeof line,
                "{\"ranks\":%d,\"log_output\":%" PRId64 ",\"direct_output\":%" PRId64 "}\n", ranks,
                writer_output_bytes(), (int64_t)own_direct_bytes);
    (void)append(line, strlen(line));
}

void report_rename_wait(int64_t ns)
{
    rename_ns += ns;
}

void report_finish(int64_t finalize_ns)
{
    char line[160];
    int64_t waited_ns = atomic_exchange(&posix_ns, 0);
    text_format(line, sizeof line,
                "{\"pid\":%d,\"finalize_ns\":%" PRId64 ",\"posix_ns\":%" PRId64
                ",\"rename_ns\":%" PRId64 "}\n",
                getpid(), finalize_ns, waited_ns, atomic_exchange(&rename_ns, 0));
    if ((finalize_ns || waited_ns) && has_file() && !append(line, strlen(line)))
        untold_ns += finalize_ns + waited_ns;
    int64_t deferred = atomic_exchange(&deferrals, 0);
    text_format(line, sizeof line, "{\"pid\":%d,\"deferred\":%" PRId64 "}\n", getpid(), deferred);
    if (deferred && has_file())
        (void)append(line, strlen(line));
    account_add(NULL, finalize_ns + waited_ns);
    report_own_output();
    int64_t staged = atomic_exchange(&untold_staged, 0),
            direct = atomic_exchange(&untold_direct, 0);
    int64_t blocked_ns = atomic_exchange(&untold_ns, 0);
    if (staged + direct > 0 && wants_summary() && mpi_is_first())
        say(SAY_WARN, "in the files of rank 0, %s staged and %s written directly; blocked for %s",
            text_size(staged).text, text_size(direct).text,
            text_duration((double)blocked_ns / 1e9).text);
}
