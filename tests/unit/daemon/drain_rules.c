#include "daemon/file/drain_rules.h"
#include "daemon/file/tickets.h"
#include "daemon/work/window.h"
#include "tests/unit/support.h"

enum { START = 100000 };

/* How long after its first record an open file's batch starts, if it grows between any two looks.
 */
static int64_t delay_while_writing(struct drain_facts facts)
{
    struct drain_pace pace = {0};
    drain_pace_wake(&pace, START);
    facts.open = true;
    for (facts.now_ms = START;;) {
        facts.activity++;
        int64_t due = drain_due(&pace, &facts);
        if (due == NEVER)
            return NEVER;
        if (due <= facts.now_ms)
            return facts.now_ms - START;
        facts.now_ms = due;
    }
}

static void a_window_of_large_records_drains_at_once(void **state)
{
    (void)state;
    struct drain_facts facts = {.pending_bytes = WINDOW_SIZE, .records = 4};
    assert_int_equal(delay_while_writing(facts), 0);
}

static void small_records_and_an_early_close_get_a_head_start(void **state)
{
    (void)state;
    struct drain_facts small = {.pending_bytes = WINDOW_SIZE, .records = 1000};
    struct drain_facts early = {.pending_bytes = WINDOW_SIZE, .records = 4, .closes_early = true};
    assert_int_equal(delay_while_writing(small), 250);
    assert_int_equal(delay_while_writing(early), 250);
}

static void less_than_a_window_waits_for_a_lull_but_not_for_ever(void **state)
{
    (void)state;
    struct drain_facts facts = {
        .now_ms = START, .open = true, .pending_bytes = MIB, .records = 1, .activity = MIB};
    assert_in_range(delay_while_writing(facts), 2000, 2020);

    struct drain_pace pace = {0};
    drain_pace_wake(&pace, START);
    facts.now_ms = drain_due(&pace, &facts);
    assert_int_equal(facts.now_ms, START + 20);
    assert_int_equal(drain_due(&pace, &facts), facts.now_ms);
}

static void a_sync_is_no_lull_in_a_leased_burst(void **state)
{
    (void)state;
    struct drain_facts facts = {.now_ms = START,
                                .open = true,
                                .closes_early = true,
                                .leased = true,
                                .syncing = true,
                                .pending_bytes = GIB,
                                .activity = GIB};
    struct drain_pace pace = {0};
    drain_pace_wake(&pace, START);
    for (int64_t due; facts.now_ms < START + 1000; facts.now_ms = due)
        assert_true((due = drain_due(&pace, &facts)) > facts.now_ms);
    facts.syncing = false;
    assert_int_equal(drain_due(&pace, &facts), facts.now_ms);
}

static void a_pause_and_onclose_hold_back_only_background_drains(void **state)
{
    (void)state;
    struct drain_facts paused = {.paused = true}, onclose = {.only_on_close = true};
    assert_int_equal(delay_while_writing(paused), NEVER);
    assert_int_equal(delay_while_writing(onclose), NEVER);

    struct drain_pace pace = {0};
    assert_int_equal(drain_due(&pace, &paused), NEVER);
    assert_int_equal(drain_due(&pace, &onclose), 0);

    paused.urgent = onclose.urgent = true;
    assert_int_equal(delay_while_writing(paused), 0);
    assert_int_equal(delay_while_writing(onclose), 0);
}

static void a_closed_file_pauses_after_an_early_close_or_an_empty_batch(void **state)
{
    (void)state;
    struct drain_pace pace = {0};
    struct drain_facts facts = {.now_ms = START, .pending_bytes = 1};
    drain_pace_after_early_close(&pace, false, START);
    assert_int_equal(drain_due(&pace, &facts), START + 10);
    drain_pace_after_early_close(&pace, true, START);
    assert_int_equal(drain_due(&pace, &facts), START + 150);
    drain_pace_after_batch(&pace, 0, START);
    assert_int_equal(drain_due(&pace, &facts), START + 20);
    drain_pace_after_batch(&pace, 1, START);
    assert_int_equal(drain_due(&pace, &facts), START);
}

static void a_waiter_skips_the_pause_only_after_a_lasting_failure(void **state)
{
    (void)state;
    struct drain_pace pace = {0};
    struct drain_facts facts = {.now_ms = START, .retry_ms = START + 500};
    for (facts.health = HEALTH_RETRYING; facts.health < HEALTH_STATE_END; facts.health++) {
        facts.urgent = false;
        assert_int_equal(drain_due(&pace, &facts), facts.retry_ms);
        facts.urgent = true;
        assert_int_equal(drain_due(&pace, &facts),
                         facts.health == HEALTH_RETRYING ? facts.retry_ms : 0);
    }
}

static void a_due_batch_queues_checks_or_announces_before_it_writes(void **state)
{
    (void)state;
    static const struct {
        struct start_facts facts;
        enum pass_state next;
    } cases[] = {
        {{0}, PASS_WRITING},
        {{.behind = true}, PASS_QUEUED},
        {{.behind = true, .urgent = true}, PASS_WRITING},
        {{.must_announce = true, .ranks_live = true}, PASS_ANNOUNCING},
        {{.must_announce = true}, PASS_CHECKING},
        {{.must_announce = true, .ledger_failing = true}, PASS_CHECKING},
        {{.must_announce = true, .checked = true}, PASS_ANNOUNCING},
        {{.must_announce = true, .forced = true}, PASS_ANNOUNCING},
        {{.must_announce = true, .checked = true, .ledger_failing = true}, PASS_WRITING},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_int_equal(drain_start(&cases[i].facts), cases[i].next);
        assert_true(state_may_move(pass_states, PASS_WAITING, cases[i].next));
    }
}

static void assert_pass(struct pass pass, uint64_t limit, uint64_t ticket, uint64_t call)
{
    assert_int_equal(pass.limit, limit);
    assert_int_equal(pass.ticket, ticket);
    assert_int_equal(pass.call, call);
}

static void a_pass_that_ranks_hold_back_serves_nobody(void **state)
{
    (void)state;
    static struct board board = {.order = 50, .slots = 3};
    board.slot[0].state = board.slot[1].state = SLOT_OPEN;
    board.slot[2].state = SLOT_ABORTED;
    board.slot[2].hold = 5;
    board.slot[0].hold = 51;
    assert_pass(drain_plan_pass(&board, 7, 9, true, false), 50, 7, 9);
    board.slot[0].hold = 30;
    board.slot[1].hold = 40;
    assert_pass(drain_plan_pass(&board, 7, 9, true, false), 29, 0, 0);
    assert_pass(drain_plan_pass(&board, 7, 9, true, true), 50, 7, 9);
    board.slot[0].state = board.slot[1].state = SLOT_CLOSED;
    assert_pass(drain_plan_pass(&board, 7, 9, false, false), UINT64_MAX, 7, 9);
}

static void only_a_jobs_earlier_checkpoint_on_the_same_device_goes_first(void **state)
{
    (void)state;
    static const struct identity first = {.device = 1, .job = "7"},
                                 elsewhere = {.device = 2, .job = "7"},
                                 foreign = {.device = 1, .job = "8"},
                                 later = {.device = 1, .job = "7", .created_ns = 100};
    static const struct {
        struct queue_facts earlier;
        bool goes_first;
    } cases[] = {
        {{&first, FILE_DRAINING, HEALTH_GOOD, 100, MIB}, true},
        {{&first, FILE_DRAINING, HEALTH_GOOD, 0, MIB}, true},
        {{&first, FILE_DRAINING, HEALTH_GOOD, 101, MIB}, false},
        {{&first, FILE_DRAINING, HEALTH_GOOD, 100, MIB - 1}, false},
        {{&first, FILE_DRAINING, HEALTH_RETRYING, 100, MIB}, false},
        {{&first, FILE_OPEN, HEALTH_GOOD, 100, MIB}, false},
        {{&first, FILE_DISCARDING, HEALTH_GOOD, 100, MIB}, false},
        {{&elsewhere, FILE_DRAINING, HEALTH_GOOD, 100, MIB}, false},
        {{&foreign, FILE_DRAINING, HEALTH_GOOD, 100, MIB}, false},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_int_equal(drain_goes_first(&cases[i].earlier, &later), cases[i].goes_first);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_window_of_large_records_drains_at_once),
        cmocka_unit_test(small_records_and_an_early_close_get_a_head_start),
        cmocka_unit_test(less_than_a_window_waits_for_a_lull_but_not_for_ever),
        cmocka_unit_test(a_sync_is_no_lull_in_a_leased_burst),
        cmocka_unit_test(a_pause_and_onclose_hold_back_only_background_drains),
        cmocka_unit_test(a_closed_file_pauses_after_an_early_close_or_an_empty_batch),
        cmocka_unit_test(a_waiter_skips_the_pause_only_after_a_lasting_failure),
        cmocka_unit_test(a_due_batch_queues_checks_or_announces_before_it_writes),
        cmocka_unit_test(a_pass_that_ranks_hold_back_serves_nobody),
        cmocka_unit_test(only_a_jobs_earlier_checkpoint_on_the_same_device_goes_first),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
