#include "interpose/front/output.h"

#include <fcntl.h>
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* UCX fills its shared memory with write(), some 4 MiB a rank, to see that there is room. It keeps
 * those files open. */
static long long filler_bytes(void)
{
    long long bytes = 0;
    glob_t descriptors = {0};
    (void)glob("/proc/self/fd/*", GLOB_NOSORT, NULL, &descriptors);
    for (size_t i = 0; i < descriptors.gl_pathc; i++) {
        char name[256] = "";
        struct stat status;
        if (readlink(descriptors.gl_pathv[i], name, sizeof name - 1) > 0 &&
            strstr(name, "/ucx_shm_posix_") && stat(descriptors.gl_pathv[i], &status) == 0)
            bytes += status.st_size;
    }
    globfree(&descriptors);
    return bytes;
}

void output_report(void)
{
    const char *path = getenv("SPILLWAY_REPORT");
    FILE *counts = path && getenv("SPILLWAY_SUMMARY") ? fopen("/proc/self/io", "re") : NULL;
    if (!counts)
        return;
    char text[256] = "";
    const char *count = fread(text, 1, sizeof text - 1, counts) ? strstr(text, "wchar:") : NULL;
    fclose(counts);
    int fd = count ? open(path, O_WRONLY | O_APPEND | O_CLOEXEC) : -1;
    if (fd < 0)
        return;
    dprintf(fd, "{\"output\":%lld}\n",
            strtoll(count + strlen("wchar:"), NULL, 10) - filler_bytes());
    close(fd);
}
