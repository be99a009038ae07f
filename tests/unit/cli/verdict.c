/* Whether a file is complete, for each thing that its ledger can say. */
#include "daemon/cli/verdict.h"

#include "daemon/cli/output.h"
#include "tests/unit/support.h"

#include <errno.h>

static struct ledger_page pages[2];

static struct ledger_view two_nodes(enum node_state first, enum node_state second)
{
    pages[0] = (struct ledger_page){.state = first};
    pages[1] = (struct ledger_page){.state = second};
    return (struct ledger_view){
        .has_header = true, .header.nodes = 2, .pages = pages, .page_count = 2};
}

static void expect(struct ledger_view view, enum verdict_state state, const char *why)
{
    struct verdict verdict = verdict_of(&view);
    assert_int_equal(verdict.state, state);
    if (*why)
        assert_contains(verdict.why, why);
    else
        assert_string_equal(verdict.why, "");
}

static void with_no_header_the_cause_decides(void **state)
{
    (void)state;
    expect((struct ledger_view){.error = {ENOENT, "none"}}, VERDICT_COMPLETE, "");
    expect((struct ledger_view){.error = {ENOTSUP, "a folder"}}, VERDICT_COMPLETE, "");
    expect((struct ledger_view){.error = {ENODATA, "blank"}}, VERDICT_PENDING, "being opened");
    expect((struct ledger_view){.error = {EBADMSG, "damaged"}}, VERDICT_FAILED, "damaged");
    expect((struct ledger_view){.error = {EACCES, "denied"}}, VERDICT_FAILED, "denied");
}

static void only_nodes_that_are_all_done_make_it_complete(void **state)
{
    (void)state;
    for (enum node_state a = 0; a < NODE_STATE_END; a++) {
        for (enum node_state b = 0; b < NODE_STATE_END; b++) {
            struct ledger_view view = two_nodes(a, b);
            assert_int_equal(verdict_of(&view).state == VERDICT_COMPLETE,
                             a == NODE_DONE && b == NODE_DONE);
        }
    }
}

static void the_worst_node_decides(void **state)
{
    (void)state;
    expect(two_nodes(NODE_DONE, NODE_BLANK), VERDICT_PENDING, "");
    expect(two_nodes(NODE_OPEN, NODE_DRAINING), VERDICT_PENDING, "");
    expect(two_nodes(NODE_DRAINING, NODE_LOST), VERDICT_FAILED, "data was lost");
    expect(two_nodes(NODE_LOST, NODE_HELD), VERDICT_FAILED, "safe on the nodes named");
    expect(two_nodes(NODE_FAILED, NODE_OPEN), VERDICT_FAILED, "safe on the nodes named");
}

static void a_mark_counts_once_all_has_drained(void **state)
{
    (void)state;
    struct ledger_view view = two_nodes(NODE_DONE, NODE_DRAINING);
    view.header.flags = LEDGER_MARKED;
    expect(view, VERDICT_PENDING, "");
    pages[1].state = NODE_DONE;
    expect(view, VERDICT_FAILED, "an earlier open. Write the file again");
    text_copy(view.header.note, sizeof view.header.note, "node7 never answered");
    expect(view, VERDICT_FAILED, "node7 never answered. Write the file again");
}

static void a_new_file_inherits_no_loss_but_waits_for_logs(void **state)
{
    (void)state;
    struct ledger_view view = two_nodes(NODE_DONE, NODE_LOST);
    view.replaced = true;
    view.header.flags = LEDGER_MARKED;
    expect(view, VERDICT_COMPLETE, "");
    pages[1].state = NODE_DRAINING;
    expect(view, VERDICT_PENDING, "");
    pages[1].state = NODE_HELD;
    expect(view, VERDICT_FAILED, "safe on the nodes named");
}

static void a_file_that_was_never_closed_is_aborted_once_nothing_is_owed(void **state)
{
    (void)state;
    bool dead[2] = {false, false};
    struct ledger_view view = two_nodes(NODE_DONE, NODE_OPEN);
    view.dead = dead;
    pages[1].annex.flags = NODE_CAUGHT_UP;
    expect(view, VERDICT_PENDING, "");
    dead[1] = true;
    expect(view, VERDICT_ABORTED, "never closed");
    pages[1].annex.flags = 0;
    expect(view, VERDICT_PENDING, "dead nodes owe it data");
    pages[1] = (struct ledger_page){.state = NODE_DONE, .annex.flags = NODE_ABORTED};
    expect(view, VERDICT_ABORTED, "never closed");
    assert_int_equal(verdict_exit_status(VERDICT_ABORTED), EXIT_FAILED);
}

static void a_copy_is_what_its_original_was_but_never_pending(void **state)
{
    (void)state;
    struct ledger_view view = two_nodes(NODE_DONE, NODE_DRAINING);
    view.is_copy = true;
    expect(view, VERDICT_FAILED, "a copy");
    pages[1] = (struct ledger_page){.state = NODE_OPEN, .annex.flags = NODE_CAUGHT_UP};
    expect(view, VERDICT_ABORTED, "never closed");
    pages[1] = (struct ledger_page){.state = NODE_DONE};
    expect(view, VERDICT_COMPLETE, "");
}

static void unread_pages_are_never_complete(void **state)
{
    (void)state;
    struct ledger_view view = two_nodes(NODE_DONE, NODE_DONE);
    view.page_count = 1;
    view.error = (struct error){ENOENT, "cannot read the ledger"};
    expect(view, VERDICT_FAILED, "cannot read the ledger");
}

static void pending_bytes_are_summed_within_range(void **state)
{
    (void)state;
    struct ledger_view view = two_nodes(NODE_OPEN, NODE_OPEN);
    pages[0].pending_bytes = 3;
    pages[1].pending_bytes = 4;
    assert_int_equal(verdict_of(&view).pending_bytes, 7);
    pages[1].pending_bytes = INT64_MIN;
    assert_int_equal(verdict_of(&view).pending_bytes, 3);
    pages[1].pending_bytes = INT64_MAX;
    assert_int_equal(verdict_of(&view).pending_bytes, NUMBER_MAX);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(with_no_header_the_cause_decides),
        cmocka_unit_test(only_nodes_that_are_all_done_make_it_complete),
        cmocka_unit_test(the_worst_node_decides),
        cmocka_unit_test(a_mark_counts_once_all_has_drained),
        cmocka_unit_test(a_new_file_inherits_no_loss_but_waits_for_logs),
        cmocka_unit_test(a_file_that_was_never_closed_is_aborted_once_nothing_is_owed),
        cmocka_unit_test(a_copy_is_what_its_original_was_but_never_pending),
        cmocka_unit_test(unread_pages_are_never_complete),
        cmocka_unit_test(pending_bytes_are_summed_within_range),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
