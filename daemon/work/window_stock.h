/* The daemon's windows, kept from one use to the next because new memory costs a fault a page. Safe
 * in any thread. */
#pragma once

#include "daemon/work/window.h"

/* A window of which `size` bytes will be used, or NULL. One that is `optional` is refused while
 * many are out. Others never wait, since a stalled mount may hold any number. */
struct window *window_stock_take(int64_t size, bool optional);
void window_stock_return(struct window *window, int64_t size);
/* Frees those that are not out. */
void window_stock_trim(void);
