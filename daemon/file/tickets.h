/* Whoever needs a drain, or a flush of the logs, takes a ticket. The work serves all tickets that
 * were taken before it began, and its lasting failure refuses those. A later one gets an attempt
 * of its own: it may come with force, or from someone who has mended the cause. */
#pragma once

#include "common/base/base.h"

/* As a time at which something is due. */
#define NEVER INT64_MAX

struct tickets {
    uint64_t asked, served, refused;
};

static inline uint64_t tickets_take(struct tickets *tickets)
{
    return ++tickets->asked;
}

/* Whether it is neither served nor refused. Never so for 0, which stands for no ticket. */
static inline bool ticket_waits(const struct tickets *tickets, uint64_t ticket)
{
    return ticket > MAX(tickets->served, tickets->refused);
}

static inline bool tickets_outstanding(const struct tickets *tickets)
{
    return ticket_waits(tickets, tickets->asked);
}
