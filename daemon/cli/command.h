/* What main.c hands to a command, and what it gets back: an enum exit_status. */
#pragma once

#include "common/config/settings.h"

struct invocation {
    struct settings settings;
    bool json, watch, metrics, force;
    const char *job; /* --job, or NULL */
    bool one_user;   /* --user */
    uid_t user;
    const char *to;   /* --to, or NULL */
    int64_t limit_ms; /* --timeout of `wait`, or -1 */
    char **operands;  /* ends with NULL */
};

/* Of two outcomes, the one that a script must hear of. */
static inline int exit_worst(int a, int b)
{
    static const int weight[] = {[EXIT_DONE] = 0,
                                 [EXIT_PENDING] = 1,
                                 [EXIT_USAGE] = 2,
                                 [EXIT_NO_DAEMON] = 3,
                                 [EXIT_FAILED] = 4};
    return weight[a] >= weight[b] ? a : b;
}
