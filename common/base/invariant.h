/* Checks of what the code itself promises. A broken one is a bug, never bad input.
 *
 * It aborts the daemon, which starts again from its logs, and the command. In a user's job it is an
 * error like any other, unless SPILLWAY_ABORT_ON_BUG is set, as the tests set it. */
#pragma once

#include "common/base/error.h"

#define ABORT_ON_BUG_VARIABLE "SPILLWAY_ABORT_ON_BUG"

/* The library calls this once, before any check. */
void invariants_spare_process(void);

/* Says what is broken, and aborts or returns -1. `error` may be NULL. */
int invariant_broken(struct error *error, const char *format, ...) PRINTF_LIKE(2);

/* 0 if the condition holds. */
#define INVARIANT(condition, error)                                                               \
    (__builtin_expect(!!(condition), 1)                                                           \
         ? 0                                                                                      \
         : (invariant_broken(error, "%s does not hold at %s:%d", #condition, __FILE__, __LINE__), \
            -1))

/* One row of a table of states, which their enum indexes. */
struct state_row {
    const char *name;
    uint32_t moves; /* the STATE_BITs of those that may follow */
};

#define STATE_BIT(state) (UINT32_C(1) << (state))

static inline bool state_may_move(const struct state_row *table, unsigned from, unsigned to)
{
    return table[from].moves & STATE_BIT(to);
}

/* The invariant that a move is in the table. `what` has the state, as in "a file". */
int state_check_move(const char *what, const struct state_row *table, unsigned from, unsigned to,
                     struct error *error);
