#include "interpose/order/open_rule.h"

/* A program that creates the file is taken to be writing it afresh. */
static enum open_step when_incomplete(const struct open_facts *facts)
{
    if (facts->header_read && facts->other_inode)
        return facts->staging ? OPEN_REPLACE : OPEN_GO_ON;
    return facts->creates ? OPEN_SUPERSEDE : OPEN_REFUSE;
}

static enum open_step when_nothing_is_owed(const struct open_facts *facts)
{
    if (facts->flags & LEDGER_MARKED && !facts->file_is_empty)
        return when_incomplete(facts);
    if (!facts->aborted || facts->other_inode)
        return OPEN_REMOVE;
    return facts->writes || facts->dead_nodes ? OPEN_TAKE_OVER : OPEN_WARN;
}

enum open_step open_rule(const struct open_facts *facts)
{
    switch (facts->outcome) {
    case LEDGER_REACHED:
        return facts->writes && !(facts->flags & LEDGER_SHARED) ? OPEN_ANNOUNCE : OPEN_SHARE;
    case LEDGER_ALL_DONE:
        return when_nothing_is_owed(facts);
    case LEDGER_BROKEN:
        return when_incomplete(facts);
    case LEDGER_TROUBLE:
        return facts->not_a_ledger ? OPEN_UNSTAGED : OPEN_REFUSE;
    default:
        return OPEN_LOOK_AGAIN;
    }
}
