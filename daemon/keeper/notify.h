/* What the service tells systemd, by the protocol of sd_notify(3). Without systemd it is silent. */
#pragma once

#include <stdint.h>

/* Sends lines such as "READY=1". */
__attribute__((format(printf, 1, 2))) void notify_systemd(const char *format, ...);

/* The time within which systemd wants each "WATCHDOG=1" from this process, or 0 if it wants none.
 */
int64_t notify_watchdog_ms(void);
