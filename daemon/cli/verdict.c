#include "daemon/cli/verdict.h"

#include "common/base/text.h"
#include "daemon/cli/output.h"

#include <errno.h>

static struct verdict conclude(enum verdict_state state, const char *why)
{
    struct verdict verdict = {.state = state};
    text_copy(verdict.why, sizeof verdict.why, why);
    return verdict;
}

static struct verdict lacks_data(const char *cause)
{
    struct verdict verdict = {.state = VERDICT_FAILED};
    text_format(verdict.why, sizeof verdict.why,
                "%s. Write the file again, or accept it with: spillway recover --force", cause);
    return verdict;
}

static struct verdict without_header(const struct error *error)
{
    if (error->code == ENODATA)
        return conclude(VERDICT_PENDING, "it is being opened");
    /* With ENOTSUP, something else has the ledger's name, so the file was never staged. */
    if (error->code == ENOENT || error->code == ENOTSUP)
        return conclude(VERDICT_COMPLETE, "");
    return conclude(VERDICT_FAILED, error->text);
}

/* `nodes` counts them by state. */
static struct verdict weigh(const struct ledger_view *view, const uint32_t nodes[NODE_STATE_END])
{
    const struct ledger_header *header = &view->header;
    if (nodes[NODE_FAILED] || nodes[NODE_HELD])
        return conclude(
            VERDICT_FAILED,
            "the missing data is safe on the nodes named. There, run: spillway recover");
    /* The mark went with the file that was deleted. */
    if (view->replaced && nodes[NODE_DONE] + nodes[NODE_LOST] == header->nodes)
        return conclude(VERDICT_COMPLETE, "");
    if (nodes[NODE_LOST])
        return lacks_data("data was lost");
    if (nodes[NODE_DONE] < header->nodes)
        return conclude(VERDICT_PENDING, "");
    if (header->flags & LEDGER_MARKED)
        return lacks_data(*header->note ? header->note : "it lacks data of an earlier open");
    return conclude(VERDICT_COMPLETE, "");
}

struct verdict verdict_of(const struct ledger_view *view)
{
    if (!view->has_header)
        return without_header(&view->error);
    if (view->error.code)
        return conclude(VERDICT_FAILED, view->error.text);
    uint32_t nodes[NODE_STATE_END] = {0};
    int64_t pending = 0;
    for (uint32_t i = 0; i < view->page_count; i++) {
        nodes[view->pages[i].state]++;
        pending = add_numbers(pending, clamp_number(view->pages[i].pending_bytes));
    }
    struct verdict verdict = weigh(view, nodes);
    verdict.pending_bytes = pending;
    return verdict;
}

const char *verdict_name(enum verdict_state state)
{
    static const char *const names[] = {[VERDICT_COMPLETE] = "complete",
                                        [VERDICT_PENDING] = "pending",
                                        [VERDICT_FAILED] = "failed"};
    return names[state];
}

int verdict_exit_status(enum verdict_state state)
{
    return state == VERDICT_COMPLETE  ? EXIT_DONE
           : state == VERDICT_PENDING ? EXIT_PENDING
                                      : EXIT_FAILED;
}
