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

struct census {
    uint32_t nodes[NODE_STATE_END]; /* one that is gone and owes nothing counts as done */
    uint32_t dead;                  /* of the others */
    bool aborted;
    int64_t pending_bytes;
};

static struct census count_nodes(const struct ledger_view *view)
{
    struct census census = {.aborted = view->header.flags & LEDGER_ABORTED};
    for (uint32_t i = 0; i < view->page_count; i++) {
        const struct ledger_page *page = &view->pages[i];
        bool gone = view_says_dead(view, i) || view->is_copy;
        bool settled = gone && node_owes_nothing(page);
        census.nodes[settled ? NODE_DONE : page->state]++;
        census.dead += gone && !settled && node_is_at_work(page);
        census.aborted |= settled || page->annex.flags & NODE_ABORTED;
        census.pending_bytes = add_numbers(census.pending_bytes, clamp_number(page->pending_bytes));
    }
    return census;
}

static struct verdict weigh(const struct ledger_view *view, const struct census *census)
{
    const struct ledger_header *header = &view->header;
    const uint32_t *nodes = census->nodes;
    if (view->is_copy && nodes[NODE_DONE] < header->nodes)
        return lacks_data("it is a copy of a file that was not complete");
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
        return conclude(VERDICT_PENDING,
                        census->dead ? "dead nodes owe it data. On each, run: spillway recover"
                                     : "");
    if (header->flags & LEDGER_MARKED)
        return lacks_data(*header->note ? header->note : "it lacks data of an earlier open");
    if (census->aborted)
        return conclude(VERDICT_ABORTED,
                        "its job never closed it, so it may be only partly written. "
                        "Write it again, or accept it with: spillway recover --force");
    return conclude(VERDICT_COMPLETE, "");
}

struct verdict verdict_of(const struct ledger_view *view)
{
    if (!view->has_header)
        return without_header(&view->error);
    if (view->error.code)
        return conclude(VERDICT_FAILED, view->error.text);
    struct census census = count_nodes(view);
    struct verdict verdict = weigh(view, &census);
    if (view->operation_count > 0 && verdict.state == VERDICT_COMPLETE) {
        verdict = conclude(VERDICT_PENDING, "it has drained. To finish, run: spillway wait");
        verdict.only_plan_is_left = true;
    }
    verdict.pending_bytes = census.pending_bytes;
    return verdict;
}

const char *verdict_name(enum verdict_state state)
{
    static const char *const names[] = {[VERDICT_COMPLETE] = "complete",
                                        [VERDICT_PENDING] = "pending",
                                        [VERDICT_FAILED] = "failed",
                                        [VERDICT_ABORTED] = "aborted"};
    return names[state];
}

int verdict_exit_status(enum verdict_state state)
{
    return state == VERDICT_COMPLETE  ? EXIT_DONE
           : state == VERDICT_PENDING ? EXIT_PENDING
                                      : EXIT_FAILED;
}
