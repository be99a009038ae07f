/* The one table of settings, and the look-up of their names. */
#include "common/config/setting_table.h"

#include "common/base/text.h"
#include "common/config/spelling.h"

#include <errno.h>
#include <string.h>

#define YEAR_MS (INT64_C(365) * 24 * 3600 * 1000)
#define FIELD(field_kind, name) .kind = (field_kind), .offset = offsetof(struct settings, name)

// clang-format off
static const struct setting_row table[SETTING_COUNT] = {
    [SETTING_CACHE] = {
        {.key = "cache", .variable = "SPILLWAY_CACHE", .scope = SCOPE_FILE,
         .hint = "local_cache", .e10_hint = "e10_cache",
         .initial = "enable", .choices = "enable, disable",
         .summary = "whether writes are staged"},
        FIELD(KIND_SWITCH, cache)},
    [SETTING_SPOOL] = {
        {.key = "spool", .variable = "SPILLWAY_SPOOL", .scope = SCOPE_FILE,
         .hint = "local_cache_path", .e10_hint = "e10_cache_path",
         .initial = "/var/tmp", .choices = "a directory",
         .summary = "where the logs are kept"},
        FIELD(KIND_PATH, spool)},
    [SETTING_USER_SPOOLS] = {
        {.key = "user_spools", .variable = "SPILLWAY_USER_SPOOLS", .scope = SCOPE_SITE,
         .initial = "enable", .choices = "enable, disable",
         .summary = "whether a job may name a spool of its own"},
        FIELD(KIND_SWITCH, user_spools)},
    [SETTING_FLUSH] = {
        {.key = "flush", .variable = "SPILLWAY_FLUSH", .scope = SCOPE_FILE,
         .hint = "local_cache_flush_flag", .e10_hint = "e10_cache_flush_flag",
         .initial = "immediate", .choices = "immediate, onclose",
         .summary = "when the drain starts"},
        FIELD(KIND_WORD, flush), .words = {"immediate", "onclose"}},
    [SETTING_DISCARD] = {
        {.key = "discard", .variable = "SPILLWAY_DISCARD", .scope = SCOPE_FILE,
         .hint = "local_cache_discard_flag", .e10_hint = "e10_cache_discard_flag",
         .initial = "enable", .choices = "enable, disable",
         .summary = "whether drained logs are freed at once"},
        FIELD(KIND_SWITCH, discard)},
    [SETTING_CLOSE] = {
        {.key = "close", .variable = "SPILLWAY_CLOSE", .scope = SCOPE_FILE,
         .hint = "local_cache_close",
         .initial = "wait", .choices = "wait, finalize, detach",
         .summary = "what MPI_File_close waits for"},
        FIELD(KIND_WORD, close), .words = {"wait", "finalize", "detach"}},
    [SETTING_SYNC] = {
        {.key = "sync", .variable = "SPILLWAY_SYNC", .scope = SCOPE_FILE,
         .hint = "local_cache_sync",
         .initial = "global", .choices = "global, local",
         .summary = "where MPI_File_sync makes data durable"},
        FIELD(KIND_WORD, sync), .words = {"global", "local"}},
    [SETTING_INDEPENDENT] = {
        {.key = "independent", .variable = "SPILLWAY_INDEPENDENT", .scope = SCOPE_FILE,
         .hint = "local_cache_independent",
         .initial = "auto", .choices = "auto, stage, direct",
         .summary = "whether independent writes are staged"},
        FIELD(KIND_WORD, independent), .words = {"auto", "stage", "direct"}},
    [SETTING_FENCE_LIMIT] = {
        {.key = "fence_limit", .variable = "SPILLWAY_FENCE_LIMIT", .scope = SCOPE_FILE,
         .hint = "local_cache_fence_limit",
         .initial = "8", .choices = "0 (never) to 1000000",
         .summary = "costly fences in a row that end staging"},
        FIELD(KIND_COUNT, fence_limit), .most = 1000000},
    [SETTING_DRAIN] = {
        {.key = "drain", .variable = "SPILLWAY_DRAIN", .scope = SCOPE_FILE,
         .hint = "local_cache_drain",
         .initial = "auto", .choices = "auto, buffered, direct, sync",
         .summary = "how the drain writes to the file system"},
        FIELD(KIND_WORD, drain), .words = {"auto", "buffered", "direct", "sync"}},
    [SETTING_CAPACITY] = {
        {.key = "capacity", .variable = "SPILLWAY_CAPACITY", .scope = SCOPE_PROCESS,
         .initial = "80%", .choices = "a size or share above 0, such as 64M, 1.5 TiB, 50%",
         .summary = "a user's spool limit; a share is of the free space"},
        FIELD(KIND_AMOUNT, capacity), .least = 1},
    [SETTING_RESERVE] = {
        {.key = "reserve", .variable = "SPILLWAY_RESERVE", .scope = SCOPE_PROCESS,
         .initial = "5%", .choices = "a size or share, such as 0, 10G, 5%",
         .summary = "free space that no daemon takes; a share is of the file system"},
        FIELD(KIND_AMOUNT, reserve)},
    [SETTING_BANDWIDTH] = {
        {.key = "bandwidth", .variable = "SPILLWAY_BANDWIDTH", .scope = SCOPE_PROCESS,
         .initial = "none", .choices = "none, or a rate such as 200M, 1GB/s",
         .summary = "the drain limit of a node"},
        FIELD(KIND_RATE, bandwidth)},
    [SETTING_THREADS] = {
        {.key = "threads", .variable = "SPILLWAY_THREADS", .scope = SCOPE_PROCESS,
         .initial = "4", .choices = "1 to 64",
         .summary = "drain workers for each mount"},
        FIELD(KIND_COUNT, threads), .least = 1, .most = 64},
    [SETTING_TIMEOUT] = {
        {.key = "timeout", .variable = "SPILLWAY_TIMEOUT", .scope = SCOPE_FILE,
         .initial = "60s", .choices = "1ms to 365d, such as 500ms, 1.5s, 5min",
         .summary = "how long a daemon or node may stay silent"},
        FIELD(KIND_DURATION, timeout_ms), .least = 1, .most = YEAR_MS},
    [SETTING_IDLE] = {
        {.key = "idle", .variable = "SPILLWAY_IDLE", .scope = SCOPE_PROCESS,
         .initial = "60s", .choices = "0 to 365d, such as 500ms, 1.5s, 5min",
         .summary = "how long a daemon with nothing to do stays"},
        FIELD(KIND_DURATION, idle_ms), .most = YEAR_MS},
    [SETTING_SOCKET] = {
        {.key = "socket", .variable = "SPILLWAY_SOCKET", .scope = SCOPE_PROCESS,
         .initial = "/run/spillway/socket", .choices = "a path",
         .summary = "the service's socket"},
        FIELD(KIND_PATH, socket)},
    [SETTING_LOG] = {
        {.key = "log", .variable = "SPILLWAY_LOG", .scope = SCOPE_PROCESS,
         .initial = "warn", .choices = "error, warn, info, debug",
         .summary = "which messages are printed"},
        FIELD(KIND_WORD, log), .words = {"error", "warn", "info", "debug"}},
};
// clang-format on

const struct setting_row *setting_row(enum setting setting)
{
    return &table[setting];
}

const struct setting_info *setting_info(enum setting setting)
{
    return &table[setting].info;
}

int setting_unknown_key(const char *key, const char *const *keys, size_t count, struct error *error)
{
    const char *nearest = spelling_nearest(key, keys, count);
    if (nearest)
        return error_set(error, EINVAL, "unknown key \"%.64s\"; did you mean \"%s\"?", key,
                         nearest);
    char list[512] = "";
    for (size_t i = 0; i < count; i++) {
        size_t used = strlen(list);
        text_format(list + used, sizeof list - used, "%s%s", i ? ", " : "", keys[i]);
    }
    return error_set(error, EINVAL, "unknown key \"%.64s\"; valid keys: %s", key, list);
}

int setting_by_key(const char *key, struct error *error)
{
    const char *keys[SETTING_COUNT];
    for (int i = 0; i < SETTING_COUNT; i++) {
        keys[i] = table[i].info.key;
        if (spelling_same(key, keys[i]))
            return i;
    }
    int hinted = setting_by_hint(key);
    if (hinted >= 0)
        return error_set(error, EINVAL, "\"%s\" is an MPI hint; did you mean \"%s\"?", key,
                         keys[hinted]);
    return setting_unknown_key(key, keys, SETTING_COUNT, error);
}

int setting_by_hint(const char *hint)
{
    for (int i = 0; i < SETTING_COUNT; i++) {
        const struct setting_info *info = &table[i].info;
        if ((info->hint && spelling_same(hint, info->hint)) ||
            (info->e10_hint && spelling_same(hint, info->e10_hint)))
            return i;
    }
    return -1;
}
