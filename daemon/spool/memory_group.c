#include "daemon/spool/memory_group.h"

#include "common/base/text.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The number after `key` on the first line that begins with it, or else `otherwise`. */
static int64_t read_number(const char *directory, const char *name, const char *key,
                           int64_t otherwise)
{
    char path[PATH_MAX], line[128], *end;
    FILE *file =
        text_format(path, sizeof path, "%s/%s", directory, name) ? fopen(path, "re") : NULL;
    if (!file)
        return otherwise;
    bool found = false;
    while (!found && fgets(line, sizeof line, file))
        found = strncmp(line, key, strlen(key)) == 0;
    fclose(file);
    if (!found)
        return otherwise;
    int64_t number = strtoll(line + strlen(key), &end, 10);
    return *end == '\n' && number >= 0 ? number : otherwise;
}

/* Beyond memory.high nothing is killed, but everything crawls. */
static int64_t limit_of(const char *path, bool unified)
{
    if (!unified)
        return read_number(path, "memory.limit_in_bytes", "", INT64_MAX);
    int64_t most = read_number(path, "memory.max", "", INT64_MAX);
    int64_t high = read_number(path, "memory.high", "", INT64_MAX);
    return MIN(most, high);
}

/* Up to the mount itself, which in a container is the container's group. Of equal limits the outer
 * one is reached first, since it counts more. */
static void climb(char *path, size_t mount_length, bool unified, struct memory_group *group)
{
    for (char *end = path + strlen(path); end >= path + mount_length; end--) {
        if (*end && *end != '/')
            continue;
        *end = '\0';
        int64_t limit = limit_of(path, unified);
        if (limit < INT64_MAX && limit <= group->limit) {
            *group = (struct memory_group){.limit = limit, .unified = unified};
            text_copy(group->path, sizeof group->path, path);
        }
    }
}

void memory_group_find(const char *own_cgroups, const char *mount, struct memory_group *group)
{
    *group = (struct memory_group){.limit = INT64_MAX};
    FILE *file = fopen(own_cgroups, "re");
    if (!file)
        return;
    for (char line[PATH_MAX], path[PATH_MAX]; fgets(line, sizeof line, file);) {
        line[strcspn(line, "\n")] = '\0';
        const char *controllers = line + strcspn(line, ":");
        bool unified = strncmp(controllers, "::/", strlen("::/")) == 0;
        if (!unified && strncmp(controllers, ":memory:/", strlen(":memory:/")) != 0)
            continue;
        const char *own = strchr(line, '/');
        if (text_format(path, sizeof path, "%s%s%s", mount, unified ? "" : "/memory", own))
            climb(path, strlen(path) - strlen(own), unified, group);
    }
    fclose(file);
}

int64_t memory_group_room(const struct memory_group *group)
{
    const char *path = group->path;
    bool unified = group->unified;
    if (group->limit == INT64_MAX)
        return INT64_MAX;
    int64_t used = read_number(path, unified ? "memory.current" : "memory.usage_in_bytes", "", 0);
    used -= read_number(path, "memory.stat", unified ? "active_file " : "total_active_file ", 0);
    used -=
        read_number(path, "memory.stat", unified ? "inactive_file " : "total_inactive_file ", 0);
    return group->limit - MAX(used, 0);
}
