/* A page answers if it has heard one of this call's questions. Another caller's question may
 * replace ours, so a page that has changed twice counts too: the second was composed after the
 * first was written, and so after this call began. */
#include "common/ledger/roll_call.h"

#include "common/base/sys.h"
#include "common/ledger/leases.h"

#include <stdlib.h>

enum { PATIENCE_MS = 500, ASK_AGAIN_MS = 12 };

struct holder {
    uint32_t node;
    uint32_t pages; /* different ones seen */
    uint64_t beat;
};

struct call {
    struct ledger ledger;
    int leases;
    struct holder *holders; /* that have yet to answer */
    uint32_t count;
    uint64_t token, questions;
    int64_t end;
};

// NOLINTNEXTLINE(misc-no-recursion): it halves the nodes each time
static int find_holders(struct call *call, uint32_t first, uint32_t count)
{
    int found = lease_test_sentinels(call->leases, first, count);
    if (found > 0 && count == 1)
        call->holders[call->count++].node = first;
    if (found <= 0 || count == 1)
        return MIN(found, 0);
    return find_holders(call, first, count / 2) < 0
               ? -1
               : find_holders(call, first + count / 2, count - count / 2);
}

/* Returns 1 if the node has answered, or no longer needs to. */
static int hear(struct call *call, struct holder *holder, bool is_late)
{
    struct ledger_page page;
    struct error ignored;
    if (ledger_read_page(&call->ledger, holder->node, &page, &ignored) < 0)
        return -1;
    if (page.state != NODE_BLANK) {
        holder->pages += holder->pages == 0 || page.beat != holder->beat;
        holder->beat = page.beat;
        if (page.note.heard - call->token < call->questions || holder->pages > 2) {
            call->end = MAX(call->end, page.note.pending_end);
            return 1;
        }
    }
    return is_late && lease_test_sentinels(call->leases, holder->node, 1) == 0;
}

static int hear_all(struct call *call)
{
    struct error ignored;
    for (int64_t began_ms = now_ms(), asked_ms = 0; call->count > 0;) {
        bool is_due = now_ms() - asked_ms >= ASK_AGAIN_MS;
        if (now_ms() - began_ms > PATIENCE_MS ||
            (is_due && ledger_ask(&call->ledger, call->token + call->questions++, &ignored) < 0))
            return -1;
        asked_ms = is_due ? now_ms() : asked_ms;
        sys_sleep_ms(1);
        for (uint32_t i = call->count; i-- > 0;) {
            int heard = hear(call, &call->holders[i], is_due && call->questions > 1);
            if (heard < 0)
                return -1;
            if (heard)
                call->holders[i] = call->holders[--call->count];
        }
    }
    return 0;
}

int64_t roll_call(const struct ledger_location *location, uint64_t open_id, int leases)
{
    struct call call = {.leases = leases, .token = sys_random_id()};
    struct error ignored;
    if (ledger_open(location, &call.ledger, &ignored) < 0)
        return -1;
    uint32_t nodes = call.ledger.header.nodes;
    bool answered = call.ledger.header.open_id == open_id &&
                    (call.holders = calloc(nodes + 1, sizeof *call.holders)) &&
                    find_holders(&call, 0, nodes) == 0 && hear_all(&call) == 0;
    free(call.holders);
    ledger_close(&call.ledger);
    return answered ? call.end : -1;
}
