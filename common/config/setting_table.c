#include "common/config/setting_table.h"

#include "common/base/text.h"
#include "common/config/spelling.h"

#include <errno.h>
#include <string.h>

#define YEAR_MS (INT64_C(365) * 24 * 3600 * 1000)

// clang-format off
#define ROW(NAME, key, scope, kind, field, initial, choices, ...)                                  \
    [SETTING_##NAME] = {key, "SPILLWAY_" #NAME, scope, kind, offsetof(struct settings, field),     \
                        initial, choices, .summary = __VA_ARGS__}

static const struct setting_info table[SETTING_COUNT] = {
    ROW(CACHE, "cache", SCOPE_FILE, KIND_SWITCH, cache, "enable", "enable, disable",
        "whether writes are staged", .hint = "local_cache", .e10_hint = "e10_cache"),
    ROW(SPOOL, "spool", SCOPE_FILE, KIND_PATH, spool, "/var/tmp", "a directory",
        "where the logs are kept", .hint = "local_cache_path", .e10_hint = "e10_cache_path"),
    ROW(USER_SPOOLS, "user_spools", SCOPE_SITE, KIND_SWITCH, user_spools, "enable",
        "enable, disable", "whether a job may name a spool of its own"),
    ROW(FLUSH, "flush", SCOPE_FILE, KIND_WORD, flush, "immediate", "immediate, onclose",
        "when the drain starts", .hint = "local_cache_flush_flag",
        .e10_hint = "e10_cache_flush_flag"),
    ROW(DISCARD, "discard", SCOPE_FILE, KIND_SWITCH, discard, "enable", "enable, disable",
        "whether drained logs are freed at once", .hint = "local_cache_discard_flag",
        .e10_hint = "e10_cache_discard_flag"),
    ROW(OVERLAP, "overlap", SCOPE_FILE, KIND_SWITCH, overlap, "disable", "enable, disable",
        "makes the defaults close=finalize, sync=local, rename=defer",
        .hint = "local_cache_overlap"),
    ROW(CLOSE, "close", SCOPE_FILE, KIND_WORD, close, "wait", "wait, finalize, detach",
        "what MPI_File_close waits for", .hint = "local_cache_close"),
    ROW(SYNC, "sync", SCOPE_FILE, KIND_WORD, sync, "global", "global, local",
        "where MPI_File_sync makes data durable", .hint = "local_cache_sync"),
    ROW(RENAME, "rename", SCOPE_FILE, KIND_WORD, rename, "wait", "wait, defer",
        "whether renames and deletions queue behind an early close", .hint = "local_cache_rename"),
    ROW(INDEPENDENT, "independent", SCOPE_FILE, KIND_WORD, independent, "auto",
        "auto, stage, direct", "whether independent writes are staged",
        .hint = "local_cache_independent"),
    ROW(LEASE_SIZE, "lease_size", SCOPE_FILE, KIND_SIZE, lease_size, "512K", "a size from 1 to 1G",
        "the least independent piece that is staged on several nodes",
        .hint = "local_cache_lease_size", .least = 1, .most = GIB),
    ROW(FENCE_LIMIT, "fence_limit", SCOPE_FILE, KIND_COUNT, fence_limit, "8",
        "0 (never) to 1000000", "costly fences in a row that end staging",
        .hint = "local_cache_fence_limit", .most = 1000000),
    ROW(DRAIN, "drain", SCOPE_FILE, KIND_WORD, drain, "auto", "auto, buffered, direct, sync",
        "how the drain writes to the file system", .hint = "local_cache_drain"),
    ROW(CAPACITY, "capacity", SCOPE_PROCESS, KIND_AMOUNT, capacity, "80%",
        "a size or share above 0, such as 64M, 1.5 TiB, 50%",
        "a user's spool limit; a share is of the free space", .least = 1),
    ROW(RESERVE, "reserve", SCOPE_PROCESS, KIND_AMOUNT, reserve, "5%",
        "a size or share, such as 0, 10G, 5%",
        "free space that no daemon takes; a share is of the file system"),
    ROW(BANDWIDTH, "bandwidth", SCOPE_PROCESS, KIND_RATE, bandwidth, "none",
        "none, or a rate such as 200M, 1GB/s", "the drain limit of a node", .most = INT64_MAX),
    ROW(THREADS, "threads", SCOPE_PROCESS, KIND_COUNT, threads, "4", "1 to 64",
        "drain workers for each mount", .least = 1, .most = 64),
    ROW(TIMEOUT, "timeout", SCOPE_FILE, KIND_DURATION, timeout_ms, "60s",
        "1ms to 365d, such as 500ms, 1.5s, 5min", "how long a daemon or node may stay silent",
        .least = 1, .most = YEAR_MS),
    ROW(IDLE, "idle", SCOPE_PROCESS, KIND_DURATION, idle_ms, "60s",
        "0 to 365d, such as 500ms, 1.5s, 5min", "how long a daemon with nothing to do stays",
        .most = YEAR_MS),
    ROW(SOCKET, "socket", SCOPE_PROCESS, KIND_PATH, socket, "/run/spillway/socket", "a path",
        "the service's socket"),
    ROW(LOG, "log", SCOPE_PROCESS, KIND_WORD, log, "warn", "error, warn, info, debug",
        "which messages are printed"),
};
// clang-format on

const struct setting_info *setting_info(enum setting setting)
{
    return &table[setting];
}

int setting_by_hint(const char *hint)
{
    for (int i = 0; i < SETTING_COUNT; i++) {
        if ((table[i].hint && spelling_same(hint, table[i].hint)) ||
            (table[i].e10_hint && spelling_same(hint, table[i].e10_hint)))
            return i;
    }
    return -1;
}

int setting_by_key_in(enum key_place place, const char *key, struct error *error)
{
    const char *keys[SETTING_COUNT + 2] = {place == KEYS_OF_RULE ? "path" : "rules"};
    size_t count = place != KEYS_OF_COMMAND;
    for (int i = 0; i < SETTING_COUNT; i++) {
        if (spelling_same(key, table[i].key))
            return i;
        if (place != KEYS_OF_RULE || table[i].scope == SCOPE_FILE)
            keys[count++] = table[i].key;
    }
    if (place == KEYS_OF_RULE)
        keys[count++] = "hints";

    int hinted = setting_by_hint(key);
    if (hinted >= 0)
        return error_set(error, EINVAL, "\"%s\" is an MPI hint; did you mean \"%s\"?", key,
                         table[hinted].key);
    const char *nearest = spelling_nearest(key, keys, count);
    if (nearest)
        return error_set(error, EINVAL, "unknown key \"%.64s\"; did you mean \"%s\"?", key,
                         nearest);
    char list[512] = "";
    for (size_t i = 0; i < count; i++) {
        size_t used = strlen(list);
        if (place == KEYS_OF_COMMAND && table[i].scope == SCOPE_SITE)
            continue;
        text_format(list + used, sizeof list - used, "%s%s", i ? ", " : "", keys[i]);
    }
    return error_set(error, EINVAL, "unknown key \"%.64s\"; valid keys: %s", key, list);
}

int setting_by_key(const char *key, struct error *error)
{
    return setting_by_key_in(KEYS_OF_COMMAND, key, error);
}
