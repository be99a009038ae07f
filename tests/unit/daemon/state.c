#include "daemon/file/state.h"
#include "tests/unit/support.h"

static uint32_t reachable(const struct state_row *table, unsigned count, unsigned from)
{
    uint32_t seen = STATE_BIT(from);
    for (unsigned round = 0; round < count; round++)
        for (unsigned i = 0; i < count; i++)
            seen |= seen & STATE_BIT(i) ? table[i].moves : 0;
    return seen;
}

static void a_file_can_reach_every_state_and_leave_it(void **state)
{
    (void)state;
    assert_int_equal(reachable(file_states, FILE_STATE_END, FILE_NEW),
                     STATE_BIT(FILE_STATE_END) - 1);
    for (unsigned i = 0; i < FILE_STATE_END; i++) {
        assert_non_null(file_states[i].name);
        assert_true(reachable(file_states, FILE_STATE_END, i) & STATE_BIT(FILE_REMOVED));
    }
}

static void a_file_never_goes_back(void **state)
{
    (void)state;
    for (unsigned from = 0; from < FILE_STATE_END; from++)
        for (unsigned to = 0; to < FILE_STATE_END; to++)
            if (state_may_move(file_states, from, to))
                assert_false(reachable(file_states, FILE_STATE_END, to) & STATE_BIT(from));
}

static void a_readable_file_is_removed_only_once_it_is_finished(void **state)
{
    (void)state;
    for (enum file_state i = 0; i < FILE_STATE_END; i++)
        assert_int_equal(state_may_move(file_states, i, FILE_REMOVED),
                         file_state_is_finished(i) || i == FILE_UNREADABLE);
}

static void a_discard_is_a_legal_move_that_spares_an_open_file(void **state)
{
    (void)state;
    for (enum file_state from = 0; from < FILE_STATE_END; from++) {
        enum file_state to = file_state_after_discard(from);
        bool spared = from == FILE_NEW || from == FILE_OPEN || from == FILE_REMOVED;
        assert_int_equal(file_state_is_discarded(to), !spared);
        assert_int_equal(file_state_is_kept(to), file_state_is_kept(from));
        assert_true(to == from || state_may_move(file_states, from, to));
    }
    /* Its ledger has yet to hear of the loss. */
    assert_false(file_state_is_finished(file_state_after_discard(FILE_DRAINING)));
}

static void a_pass_is_never_trapped_and_decides_each_batch_afresh(void **state)
{
    (void)state;
    for (unsigned i = 0; i < PASS_STATE_END; i++) {
        assert_non_null(pass_states[i].name);
        assert_int_equal(reachable(pass_states, PASS_STATE_END, i), STATE_BIT(PASS_STATE_END) - 1);
        assert_int_equal(state_may_move(pass_states, i, PASS_WRITING), i == PASS_WAITING);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_file_can_reach_every_state_and_leave_it),
        cmocka_unit_test(a_file_never_goes_back),
        cmocka_unit_test(a_readable_file_is_removed_only_once_it_is_finished),
        cmocka_unit_test(a_discard_is_a_legal_move_that_spares_an_open_file),
        cmocka_unit_test(a_pass_is_never_trapped_and_decides_each_batch_afresh),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
