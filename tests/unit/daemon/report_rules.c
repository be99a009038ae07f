#include "daemon/file/report_rules.h"
#include "tests/unit/support.h"

enum { START = 100000, TIMEOUT_MS = 60000 };

static struct report_history history;
static struct report_facts facts;
static struct ledger_page page;
static int64_t due;

static void pass_time(int64_t ms)
{
    facts.now_ms += ms;
    facts.wall_ns += ms * 1000000;
}

static enum report_action decide(void)
{
    report_compose(&history, &facts, &page);
    return report_decide(&history, &facts, &page, &due);
}

static void write_page(void)
{
    assert_int_equal(decide(), REPORT_WRITE);
    history.page = page;
    history.written_ms = history.visited_ms = facts.now_ms;
    history.must_write = false;
    assert_int_equal(decide(), REPORT_WAIT);
}

/* An open file whose first page has just been written. */
static void begin(uint32_t nodes)
{
    history = (struct report_history){0};
    facts = (struct report_facts){
        .nodes = nodes, .timeout_ms = TIMEOUT_MS, .state = FILE_OPEN, .has_ledger = true};
    pass_time(START);
    write_page();
}

static void a_node_says_done_only_when_closed_drained_and_whole(void **state)
{
    (void)state;
    static const struct {
        struct report_facts facts;
        enum node_state said;
    } cases[] = {
        {{.state = FILE_OPEN}, NODE_OPEN},
        {{.state = FILE_OPEN, .health = HEALTH_RETRYING, .pending = true}, NODE_OPEN},
        {{.state = FILE_OPEN, .health = HEALTH_FAILED, .pending = true}, NODE_FAILED},
        {{.state = FILE_OPEN, .lost = true, .pending = true}, NODE_LOST},
        {{.state = FILE_DRAINING, .pending = true}, NODE_DRAINING},
        {{.state = FILE_DRAINING, .pending = true, .lost = true}, NODE_DRAINING},
        {{.state = FILE_DRAINING, .pending = true, .health = HEALTH_HELD}, NODE_HELD},
        {{.state = FILE_DRAINING, .lost = true}, NODE_LOST},
        {{.state = FILE_DRAINING}, NODE_DONE},
        {{.state = FILE_DISCARDING, .pending = true, .health = HEALTH_HELD}, NODE_LOST},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        report_compose(&history, &cases[i].facts, &page);
        assert_int_equal(page.state, cases[i].said);
    }
}

static void the_last_page_waits_for_the_drain_the_workers_and_a_retry(void **state)
{
    (void)state;
    begin(2);
    facts.state = FILE_DRAINING;
    facts.pending = facts.writing = facts.busy = true;
    write_page();
    facts.pending = false;
    assert_int_equal(decide(), REPORT_WAIT);
    facts.busy = false;
    history.retry_ms = START + 40;
    assert_int_equal(decide(), REPORT_WAIT);
    assert_int_equal(due, START + 40);
    pass_time(40);
    assert_int_equal(decide(), REPORT_FINISH);
    assert_int_equal(page.writing_ns, 0);

    facts.state = FILE_DISCARDING;
    facts.pending = true;
    assert_int_equal(decide(), REPORT_FINISH);
}

static void no_page_is_written_before_the_ledger_is_made(void **state)
{
    (void)state;
    begin(2);
    history.page.state = NODE_BLANK;
    facts.has_ledger = false;
    assert_int_equal(decide(), REPORT_WAIT);
    assert_int_equal(due, NEVER);
}

static void one_node_reports_progress_once_a_second_and_no_awaited_close(void **state)
{
    (void)state;
    begin(1);
    assert_int_equal(due, START + 1000);
    facts.pending = facts.writing = true;
    facts.pending_bytes = facts.mtime_ns = 5;
    pass_time(999);
    assert_int_equal(decide(), REPORT_LISTEN);
    pass_time(1);
    write_page();
    assert_int_equal(due, facts.now_ms + 100);

    facts.state = FILE_DRAINING;
    facts.awaited = true;
    assert_int_equal(decide(), REPORT_WAIT);
    facts.awaited = false;
    write_page();
}

static void other_nodes_hear_of_each_write_and_each_drained_call(void **state)
{
    (void)state;
    begin(2);
    assert_false(report_announces(&history.page, TIMEOUT_MS, facts.wall_ns));
    facts.writing = true;
    write_page();
    pass_time(TIMEOUT_MS / 2 - 1);
    assert_true(report_announces(&history.page, TIMEOUT_MS, facts.wall_ns));
    assert_int_equal(decide(), REPORT_LISTEN);
    pass_time(1);
    write_page();
    facts.drained_call = 3;
    write_page();
    facts.writing = false;
    write_page();
    assert_int_equal(page.writing_ns, 0);
    facts.mtime_ns = 9;
    write_page();
}

/* Pages a second from all nodes, if each has news every millisecond. */
static int64_t rate_of_pages(uint32_t nodes, bool rung)
{
    enum { SECONDS = 20 };
    int64_t pages = 0;
    begin(nodes);
    for (int ms = 0; ms < SECONDS * 1000; ms++) {
        pass_time(1);
        facts.drained_call++;
        facts.mtime_ns++;
        facts.pending = facts.writing = ms / 150 % 2;
        facts.steady =
            report_debt_due(&history, facts.pending, nodes, facts.now_ms) <= facts.now_ms;
        facts.unexplained_ns = facts.wall_ns;
        history.must_write = rung;
        if (decide() == REPORT_WRITE) {
            history.page = page;
            history.written_ms = history.visited_ms = facts.now_ms;
            pages++;
        }
    }
    return pages * nodes / SECONDS;
}

static void all_nodes_together_write_pages_at_a_bounded_rate(void **state)
{
    (void)state;
    for (uint32_t nodes = 100; nodes <= 10000; nodes *= 10) {
        assert_in_range(rate_of_pages(nodes, false), 1000, 3000);
        assert_in_range(rate_of_pages(nodes, true), 10000, 21000);
    }
}

static void many_nodes_still_tell_at_once_what_safety_rests_on(void **state)
{
    (void)state;
    begin(10000);
    facts.drained_call = 1;
    assert_int_equal(decide(), REPORT_WAIT);
    facts.unexplained_ns = facts.wall_ns;
    write_page();
    facts.witnessed_ns = facts.wall_ns;
    write_page();
    facts.steady = true;
    write_page();
    facts.pending = true;
    write_page();
    facts.health = HEALTH_HELD;
    write_page();
}

static void the_bell_is_read_often_only_while_others_may_wait(void **state)
{
    (void)state;
    begin(2);
    pass_time(10000);
    history.visited_ms = facts.now_ms;
    static const struct {
        uint32_t nodes;
        uint64_t logged_call;
        int64_t timeout_ms, interval_ms;
    } cases[] = {{2, 0, TIMEOUT_MS, 1000},
                 {2, 1, TIMEOUT_MS, 4},
                 {1000, 1, TIMEOUT_MS, 50},
                 {2, 0, 400, 101}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        facts.nodes = cases[i].nodes;
        facts.logged_call = cases[i].logged_call;
        facts.timeout_ms = cases[i].timeout_ms;
        assert_int_equal(decide(), REPORT_WAIT);
        assert_int_equal(due - facts.now_ms, cases[i].interval_ms);
    }
}

static void stuck_logs_of_a_closed_file_are_reported_once_and_only_in_their_own_ledger(void **state)
{
    (void)state;
    begin(1);
    facts.state = FILE_DRAINING;
    facts.health = HEALTH_HELD;
    facts.pending = facts.foreign = true;
    assert_int_equal(decide(), REPORT_WAIT);
    facts.foreign = false;
    write_page();
    assert_int_equal(due, NEVER);
}

static void a_round_begins_only_after_the_last_was_reported(void **state)
{
    (void)state;
    struct tickets drains = {0};
    begin(2);
    report_hear_bell(&history, 0, true, &drains);
    assert_int_equal(drains.asked, 0);
    report_hear_bell(&history, 11, true, &drains);
    report_hear_bell(&history, 12, true, &drains);
    report_end_round(&history, &drains);
    assert_int_equal(drains.asked, 1);
    write_page();
    assert_int_equal(page.rounds, 0);

    drains.served = 1;
    report_end_round(&history, &drains);
    report_hear_bell(&history, 12, true, &drains);
    assert_int_equal(drains.asked, 1);
    write_page();
    assert_int_equal(page.rounds, 1);
    assert_int_equal(page.answered, 11);
    report_hear_bell(&history, 12, true, &drains);
    assert_int_equal(drains.asked, 2);
}

static void a_node_keeps_off_the_ledger_while_collective_calls_go_on(void **state)
{
    (void)state;
    begin(2);
    facts.calling = true;
    facts.logged_call = facts.drained_call = 7;
    pass_time(50);
    assert_int_equal(decide(), REPORT_WAIT);
    pass_time(50);
    assert_int_equal(decide(), REPORT_LISTEN);
    facts.calling = false;
    write_page();
    assert_int_equal(history.page.drained_call, 7);
}

static void independent_writes_are_told_within_a_second_on_any_number_of_nodes(void **state)
{
    (void)state;
    begin(10000);
    facts.wrote_ns = facts.wall_ns;
    pass_time(1000);
    write_page();
    assert_int_equal(history.page.note.wrote_ns, facts.wrote_ns);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_node_says_done_only_when_closed_drained_and_whole),
        cmocka_unit_test(the_last_page_waits_for_the_drain_the_workers_and_a_retry),
        cmocka_unit_test(no_page_is_written_before_the_ledger_is_made),
        cmocka_unit_test(one_node_reports_progress_once_a_second_and_no_awaited_close),
        cmocka_unit_test(other_nodes_hear_of_each_write_and_each_drained_call),
        cmocka_unit_test(all_nodes_together_write_pages_at_a_bounded_rate),
        cmocka_unit_test(many_nodes_still_tell_at_once_what_safety_rests_on),
        cmocka_unit_test(the_bell_is_read_often_only_while_others_may_wait),
        cmocka_unit_test(
            stuck_logs_of_a_closed_file_are_reported_once_and_only_in_their_own_ledger),
        cmocka_unit_test(a_round_begins_only_after_the_last_was_reported),
        cmocka_unit_test(a_node_keeps_off_the_ledger_while_collective_calls_go_on),
        cmocka_unit_test(independent_writes_are_told_within_a_second_on_any_number_of_nodes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
