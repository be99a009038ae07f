/* The test plays the nodes. Time passes by moving the wait's start back, not by sleeping. */
#include "common/ledger/claim.h"
#include "common/ledger/locks.h"
#include "common/ledger/wait.h"
#include "tests/unit/support.h"

#include <errno.h>

enum { OPEN_ID = 7, TIMEOUT_MS = 600000 };

static const struct ledger_location location = {AT_FDCWD, ".f" LEDGER_SUFFIX};
static struct error error;
static struct ledger ledger;
static struct ledger_wait waiter;

static void begin(uint32_t nodes, enum ledger_goal goal)
{
    struct ledger_draft draft = {.header = {.open_id = OPEN_ID, .nodes = nodes}};
    require(ledger_create(&location, &draft, &error) == 0);
    require(ledger_open(&location, &ledger, &error) == 0);
    ledger_wait_end(&waiter);
    waiter = (struct ledger_wait){.location = &location, .goal = goal, .timeout_ms = TIMEOUT_MS};
}

static void report(uint32_t node, struct ledger_page page)
{
    text_format(page.host, sizeof page.host, "host%u", node);
    assert_int_equal(ledger_write_page(&ledger, node, &page, &error), 0);
}

static enum ledger_outcome step(void)
{
    return ledger_wait_step(&waiter, &error);
}

static uint64_t bell(void)
{
    uint64_t value = 0;
    assert_int_equal(ledger_read_bell(&ledger, &value, &error), 0);
    return value;
}

static void a_file_is_complete_only_when_every_node_says_so(void **state)
{
    (void)state;
    begin(3, GOAL_COMPLETE);
    report(0, (struct ledger_page){.state = NODE_OPEN, .pending_bytes = 5});
    report(1, (struct ledger_page){.state = NODE_DRAINING, .pending_bytes = 30});
    assert_int_equal(step(), LEDGER_WAITING);
    assert_true(waiter.rang && bell() != 0 && waiter.pending_bytes == 35);
    assert_string_equal(waiter.slowest, "host1");
    report(0, (struct ledger_page){.state = NODE_DONE});
    report(1, (struct ledger_page){.state = NODE_DONE});
    assert_int_equal(step(), LEDGER_WAITING);
    report(2, (struct ledger_page){.state = NODE_DONE});
    assert_int_equal(step(), LEDGER_ALL_DONE);
    assert_int_equal(ledger_remove(&location, OPEN_ID, &error), 0);
    assert_int_equal(step(), LEDGER_GONE);
}

static void a_later_opens_ledger_is_not_the_one_waited_for(void **state)
{
    (void)state;
    begin(1, GOAL_COMPLETE);
    assert_int_equal(step(), LEDGER_WAITING);
    struct ledger_draft later = {.header = {.open_id = OPEN_ID + 1, .nodes = 1}};
    require(ledger_remove(&location, OPEN_ID, &error) == 0 &&
            ledger_create(&location, &later, &error) == 0);
    assert_int_equal(step(), LEDGER_GONE);
}

static void a_fence_waits_only_for_the_calls_that_it_needs(void **state)
{
    (void)state;
    static const struct node_calls calls[] = {{1, 2, 4}};
    begin(3, GOAL_CALLS);
    waiter.open_id = OPEN_ID;
    waiter.calls = calls;
    waiter.call_rows = 1;
    report(1, (struct ledger_page){.state = NODE_OPEN, .drained_call = 3});
    assert_int_equal(step(), LEDGER_WAITING);
    report(1, (struct ledger_page){.state = NODE_OPEN, .drained_call = 4, .pending_bytes = 9});
    assert_int_equal(step(), LEDGER_REACHED);
    report(1, (struct ledger_page){.state = NODE_LOST, .drained_call = 4});
    assert_int_equal(step(), LEDGER_BROKEN);
}

/* A page that is lost ends any wait that reads it. */
static void later_looks_read_only_the_pages_still_waited_for(void **state)
{
    (void)state;
    enum { NODES = 40 };
    static const struct node_calls calls[] = {{1, 20, 4}, {0}, {21, NODES, 4}};
    for (enum ledger_goal goal = GOAL_COMPLETE; goal <= GOAL_CALLS; goal += GOAL_CALLS) {
        const struct ledger_page done = {.state = goal ? NODE_OPEN : NODE_DONE, .drained_call = 4};
        begin(NODES, goal);
        waiter.calls = calls;
        waiter.call_rows = COUNT_OF(calls);
        for (uint32_t node = 0; node < NODES; node++)
            report(node, node % 30 == 1 ? (struct ledger_page){.state = NODE_OPEN} : done);
        if (goal == GOAL_CALLS)
            report(0, (struct ledger_page){.state = NODE_LOST});
        assert_int_equal(step(), LEDGER_WAITING);
        report(15, (struct ledger_page){.state = NODE_LOST});
        report(1, done);
        assert_int_equal(step(), LEDGER_WAITING);
        report(31, done);
        assert_int_equal(step(), goal == GOAL_CALLS ? LEDGER_REACHED : LEDGER_BROKEN);
        ledger_close(&ledger);
        require(ledger_remove(&location, OPEN_ID, &error) == 0);
    }
}

static void a_node_settles_by_answering_our_ring_or_by_two_more_rounds(void **state)
{
    (void)state;
    begin(2, GOAL_SETTLED);
    report(0, (struct ledger_page){.state = NODE_OPEN, .rounds = 5, .answered = 1});
    report(1, (struct ledger_page){.state = NODE_OPEN, .rounds = 5, .answered = 1});
    assert_int_equal(step(), LEDGER_WAITING);
    report(0, (struct ledger_page){.state = NODE_OPEN, .rounds = 6, .answered = bell()});
    report(1, (struct ledger_page){.state = NODE_OPEN, .rounds = 6, .answered = 2});
    assert_int_equal(step(), LEDGER_WAITING);
    report(1, (struct ledger_page){.state = NODE_OPEN, .rounds = 7, .answered = 3});
    assert_int_equal(step(), LEDGER_REACHED);
}

static void a_wait_to_settle_holds_the_bell_while_a_node_may_cede(void **state)
{
    (void)state;
    begin(2, GOAL_SETTLED);
    assert_false(lock_bell_is_held(ledger.fd));
    for (int look = 0; look < 2; look++) {
        assert_int_equal(step(), LEDGER_WAITING);
        assert_true(lock_bell_is_held(ledger.fd));
    }
    assert_int_equal(lock_probe_all(ledger.fd, &ledger.header), LIFE_ABSENT);
    ledger_wait_end(&waiter);
    assert_false(lock_bell_is_held(ledger.fd));

    report(0, (struct ledger_page){.state = NODE_DRAINING});
    report(1, (struct ledger_page){.state = NODE_OPEN});
    assert_int_equal(step(), LEDGER_WAITING);
    assert_true(lock_bell_is_held(ledger.fd));
    report(1, (struct ledger_page){.state = NODE_DRAINING});
    assert_int_equal(step(), LEDGER_WAITING);
    assert_false(lock_bell_is_held(ledger.fd));
}

static void silence_times_out_but_slowness_does_not(void **state)
{
    (void)state;
    begin(2, GOAL_COMPLETE);
    report(0, (struct ledger_page){.state = NODE_DRAINING});
    assert_int_equal(step(), LEDGER_WAITING);
    waiter.timeout_ms =
        now_ms() / 2; /* the clock starts at boot, and so does a blank node's silence */
    waiter.started_ms = 0;
    assert_int_equal(step(), LEDGER_BROKEN);
    assert_int_equal(error.code, ETIMEDOUT);
    assert_contains(error.text, "(node 1) has been silent");
    assert_null(strstr(error.text, "host0"));

    report(1, (struct ledger_page){.state = NODE_DONE});
    assert_int_equal(step(), LEDGER_WAITING);
    waiter.timeout_ms = 1;
    for (int64_t end = now_ms() + 10000; step() == LEDGER_WAITING && now_ms() < end;)
        usleep(1000);
    assert_contains(error.text, "host0 (node 0) has been silent");
}

static void faults_name_their_nodes_within_bounds(void **state)
{
    (void)state;
    begin(70, GOAL_COMPLETE);
    report(3, (struct ledger_page){.state = NODE_FAILED, .code = EDQUOT, .text = "over quota"});
    for (uint32_t node = 64; node < 70; node++)
        report(node, (struct ledger_page){.state = NODE_HELD});
    assert_int_equal(step(), LEDGER_BROKEN);
    assert_int_equal(error.code, EDQUOT);
    assert_contains(error.text, "host3 (node 3) failed: over quota; host64 (node 64) holds");
    assert_contains(error.text, "and more nodes");
}

static void a_blank_header_gets_a_moment_before_it_counts_as_damage(void **state)
{
    (void)state;
    begin(1, GOAL_COMPLETE);
    put_file(location.name, "");
    assert_int_equal(step(), LEDGER_WAITING);
    waiter.started_ms -= TIMEOUT_MS; /* however long the wait has lasted */
    assert_int_equal(step(), LEDGER_WAITING);
    waiter.doubted_ms -= TIMEOUT_MS;
    assert_int_equal(step(), LEDGER_BROKEN);
}

static enum ledger_outcome step_to_the_end(void)
{
    enum ledger_outcome outcome;
    for (int64_t end = now_ms() + 20000; (outcome = step()) == LEDGER_WAITING && now_ms() < end;)
        usleep(5000);
    return outcome;
}

static void only_a_node_that_promised_a_lock_and_has_none_is_dead(void **state)
{
    (void)state;
    const struct ledger_page locking = {.state = NODE_OPEN, .annex.flags = NODE_LOCKS};
    begin(3, GOAL_COMPLETE);
    waiter.proves_death = true;
    report(0, locking);
    report(1, locking);
    report(2, (struct ledger_page){.state = NODE_OPEN});
    assert_true(lock_node(ledger.fd, 0));
    assert_int_equal(step(), LEDGER_WAITING);
    assert_int_equal(step_to_the_end(), LEDGER_BROKEN);
    assert_string_equal(error.text, "host1 (node 1) is dead, and owes it data");
    assert_int_equal(waiter.unsure, 0);
}

static void a_lock_that_comes_back_was_a_restart(void **state)
{
    (void)state;
    begin(1, GOAL_COMPLETE);
    waiter.proves_death = true;
    report(0, (struct ledger_page){.state = NODE_DRAINING, .annex.flags = NODE_LOCKS});
    assert_int_equal(step(), LEDGER_WAITING);
    assert_true(lock_node(ledger.fd, 0));
    usleep((LOCK_ABSENCE_MS + 10) * 1000);
    assert_int_equal(step(), LEDGER_WAITING);
    ledger_close(&ledger);
    assert_int_equal(step(), LEDGER_WAITING);
}

static void dead_nodes_that_owe_nothing_leave_the_file_aborted(void **state)
{
    (void)state;
    begin(3, GOAL_SETTLED);
    waiter.proves_death = true;
    ledger.header.flags = LEDGER_LOCKS;
    assert_int_equal(ledger_write_header(&ledger, &error), 0);
    report(0, (struct ledger_page){.state = NODE_OPEN, .annex.flags = NODE_LOCKS | NODE_CAUGHT_UP});
    report(1, (struct ledger_page){.state = NODE_DONE});
    assert_int_equal(step_to_the_end(), LEDGER_ALL_DONE);
    assert_true(waiter.aborted && waiter.unfinished == 2);
}

static void an_open_first_yields_to_nodes_that_may_recover(void **state)
{
    (void)state;
    begin(1, GOAL_SETTLED);
    waiter.proves_death = waiter.yields = true;
    report(0, (struct ledger_page){.state = NODE_OPEN, .annex.flags = NODE_LOCKS});
    assert_int_equal(step(), LEDGER_UNATTENDED);
    assert_true(lock_node(ledger.fd, 0));
    assert_int_equal(step(), LEDGER_WAITING);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(a_file_is_complete_only_when_every_node_says_so),
        scratch_test(a_later_opens_ledger_is_not_the_one_waited_for),
        scratch_test(a_fence_waits_only_for_the_calls_that_it_needs),
        scratch_test(later_looks_read_only_the_pages_still_waited_for),
        scratch_test(a_node_settles_by_answering_our_ring_or_by_two_more_rounds),
        scratch_test(a_wait_to_settle_holds_the_bell_while_a_node_may_cede),
        scratch_test(silence_times_out_but_slowness_does_not),
        scratch_test(faults_name_their_nodes_within_bounds),
        scratch_test(a_blank_header_gets_a_moment_before_it_counts_as_damage),
        scratch_test(only_a_node_that_promised_a_lock_and_has_none_is_dead),
        scratch_test(a_lock_that_comes_back_was_a_restart),
        scratch_test(dead_nodes_that_owe_nothing_leave_the_file_aborted),
        scratch_test(an_open_first_yields_to_nodes_that_may_recover),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
