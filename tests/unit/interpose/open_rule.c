/* What an open does about the ledger that it finds, and the states that its handle may take. */
#include "interpose/order/open_rule.h"
#include "interpose/order/handle_state.h"
#include "tests/unit/support.h"

#define STEP(...) open_rule(&(struct open_facts){__VA_ARGS__})
#define FOUND(how) .outcome = (how), .header_read = true
#define WRITER .staging = true, .writes = true

static void a_finished_ledger_is_removed(void **state)
{
    (void)state;
    assert_int_equal(STEP(FOUND(LEDGER_ALL_DONE)), OPEN_REMOVE);
    assert_int_equal(STEP(FOUND(LEDGER_ALL_DONE), WRITER), OPEN_REMOVE);
}

static void a_live_open_hears_of_a_writer_once_and_of_no_reader(void **state)
{
    (void)state;
    assert_int_equal(STEP(FOUND(LEDGER_REACHED), WRITER), OPEN_ANNOUNCE);
    assert_int_equal(STEP(FOUND(LEDGER_REACHED), WRITER, .flags = LEDGER_SHARED), OPEN_SHARE);
    assert_int_equal(STEP(FOUND(LEDGER_REACHED)), OPEN_SHARE);
}

static void only_a_creator_opens_an_incomplete_file(void **state)
{
    (void)state;
    assert_int_equal(STEP(FOUND(LEDGER_BROKEN)), OPEN_REFUSE);
    assert_int_equal(STEP(FOUND(LEDGER_BROKEN), WRITER), OPEN_REFUSE);
    assert_int_equal(STEP(FOUND(LEDGER_BROKEN), WRITER, .creates = true), OPEN_SUPERSEDE);
}

static void a_mark_counts_until_the_file_is_empty(void **state)
{
    (void)state;
    struct open_facts facts = {FOUND(LEDGER_ALL_DONE), WRITER, .flags = LEDGER_MARKED};
    assert_int_equal(open_rule(&facts), OPEN_REFUSE);
    facts.creates = true;
    assert_int_equal(open_rule(&facts), OPEN_SUPERSEDE);
    facts.file_is_empty = true;
    assert_int_equal(open_rule(&facts), OPEN_REMOVE);
}

static void the_ledger_of_a_replaced_file_is_no_obstacle_unless_it_is_unreadable(void **state)
{
    (void)state;
    assert_int_equal(STEP(FOUND(LEDGER_BROKEN), .other_inode = true), OPEN_GO_ON);
    assert_int_equal(STEP(FOUND(LEDGER_BROKEN), WRITER, .other_inode = true), OPEN_REPLACE);
    assert_int_equal(STEP(.outcome = LEDGER_BROKEN, .other_inode = true), OPEN_REFUSE);
}

static void trouble_refuses_the_file_unless_the_name_is_no_ledger(void **state)
{
    (void)state;
    assert_int_equal(STEP(.outcome = LEDGER_TROUBLE, WRITER, .creates = true), OPEN_REFUSE);
    assert_int_equal(STEP(.outcome = LEDGER_TROUBLE, WRITER, .not_a_ledger = true), OPEN_UNSTAGED);
}

static void a_ledger_that_has_just_gone_means_another_look(void **state)
{
    (void)state;
    assert_int_equal(STEP(FOUND(LEDGER_GONE)), OPEN_LOOK_AGAIN);
    assert_int_equal(STEP(.outcome = LEDGER_GONE, WRITER), OPEN_LOOK_AGAIN);
}

static void an_aborted_file_opens_and_late_logs_are_shut_out(void **state)
{
    (void)state;
    struct open_facts facts = {FOUND(LEDGER_ALL_DONE), .aborted = true};
    assert_int_equal(open_rule(&facts), OPEN_WARN);
    facts.dead_nodes = true;
    assert_int_equal(open_rule(&facts), OPEN_TAKE_OVER);
    assert_int_equal(STEP(FOUND(LEDGER_ALL_DONE), WRITER, .aborted = true), OPEN_TAKE_OVER);
    facts.flags = LEDGER_MARKED;
    assert_int_equal(open_rule(&facts), OPEN_REFUSE);
}

/* One letter for each state, in the order of the enum. */
static void a_handle_takes_only_legal_moves_and_survives_the_others(void **state)
{
    (void)state;
    const char *letters = "oasdwc", *legal = "oa od ow oc ao as sc dc wc";
    assert_int_equal(strlen(letters), HANDLE_STATE_COUNT);
    invariants_spare_process();
    int saved = capture_start(), wrong = 0;
    for (enum handle_state from = 0; from < HANDLE_STATE_COUNT; from++) {
        for (enum handle_state to = 0; to < HANDLE_STATE_COUNT; to++) {
            bool allowed = strstr(legal, (char[]){letters[from], letters[to], 0}) != NULL;
            enum handle_state now = from;
            struct error error = {0};
            bool moved = handle_state_move(&now, to, &error) == 0;
            wrong += moved != allowed || now != (allowed ? to : from) || !error.code != allowed;
        }
    }
    (void)capture_end(saved);
    assert_int_equal(wrong, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_finished_ledger_is_removed),
        cmocka_unit_test(a_live_open_hears_of_a_writer_once_and_of_no_reader),
        cmocka_unit_test(only_a_creator_opens_an_incomplete_file),
        cmocka_unit_test(a_mark_counts_until_the_file_is_empty),
        cmocka_unit_test(the_ledger_of_a_replaced_file_is_no_obstacle_unless_it_is_unreadable),
        cmocka_unit_test(trouble_refuses_the_file_unless_the_name_is_no_ledger),
        cmocka_unit_test(a_ledger_that_has_just_gone_means_another_look),
        cmocka_unit_test(an_aborted_file_opens_and_late_logs_are_shut_out),
        scratch_test(a_handle_takes_only_legal_moves_and_survives_the_others),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
