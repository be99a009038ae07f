#include "common/base/invariant.h"

#include "common/base/say.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

static bool spared;

void invariants_spare_process(void)
{
    spared = !getenv(ABORT_ON_BUG_VARIABLE);
}

int invariant_broken(struct error *error, const char *format, ...)
{
    struct error bug = {.code = ENOTRECOVERABLE};
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(bug.text, sizeof bug.text, format, arguments);
    va_end(arguments);
    error_wrap(&bug, "a bug in Spillway " SPILLWAY_VERSION ", to be reported");
    say_once(SAY_ERROR, "%s", bug.text);
    if (!spared)
        abort();
    if (error)
        *error = bug;
    return -1;
}

int state_check_move(const char *what, const struct state_row *table, unsigned from, unsigned to,
                     struct error *error)
{
    if (state_may_move(table, from, to))
        return 0;
    return invariant_broken(error, "%s cannot go from %s to %s", what, table[from].name,
                            table[to].name);
}
