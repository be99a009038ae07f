#include "daemon/keeper/notify.h"

#include "common/base/base.h"
#include "common/base/say.h"
#include "common/base/sys.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

void notify_systemd(const char *format, ...)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    const char *name = getenv("NOTIFY_SOCKET");
    size_t length = name ? strlen(name) : 0;
    if (!length || length > sizeof address.sun_path)
        return;
    memcpy(address.sun_path, name, length);
    if (*name == '@') /* an abstract socket */
        address.sun_path[0] = '\0';

    char text[PATH_MAX + 128];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);

    int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (fd < 0 || sendto(fd, text, strlen(text), MSG_NOSIGNAL, (struct sockaddr *)&address,
                         (socklen_t)(offsetof(struct sockaddr_un, sun_path) + length)) < 0)
        say(SAY_WARN, "cannot notify systemd at %s: %s", name, strerror(errno));
    sys_close(&fd);
}

int64_t notify_watchdog_ms(void)
{
    const char *microseconds = getenv("WATCHDOG_USEC"), *pid = getenv("WATCHDOG_PID");
    if (!microseconds || (pid && strtol(pid, NULL, 10) != getpid()))
        return 0;
    int64_t milliseconds = strtoll(microseconds, NULL, 10) / 1000;
    return MAX(milliseconds, 0);
}
