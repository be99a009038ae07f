/* Which operations join a plan, what is left to do of one, and which stored ones are believed. */
#include "common/ledger/plan_rules.h"
#include "tests/unit/support.h"

#include <errno.h>

enum { ASKED = 1000 };

#define CHANGED(inode, mtime, ctime) (&(struct occupant){{inode, 0}, mtime, ctime, 0, true})
#define FILE_AT(inode, mtime) CHANGED(inode, mtime, mtime)
#define FIT(inode) FILE_AT(inode, 10)
#define UNFIT(inode) (&(struct occupant){.id = {inode, 0}})
#define NOTHING (&(struct occupant){0})

static struct operation plan[PLAN_MAX_OPERATIONS + 1];
static uint32_t count;

static enum deferral add(const char *source, const struct occupant *from, const char *name,
                         const struct occupant *to)
{
    struct operation *next = &plan[count];
    *next = (struct operation){.open_id = 1, .inode = 3, .asked_ns = ASKED};
    strcpy(next->source, source);
    strcpy(next->name, name);
    enum deferral result = plan_admit(plan, count, next, from, to);
    count += result == DEFERRAL_QUEUED;
    return result;
}

static int clear(void **state)
{
    (void)state;
    count = 0;
    return 0;
}

static void an_operation_is_judged_by_the_names_as_the_plan_leaves_them(void **state)
{
    (void)state;
    assert_int_equal(add("", NOTHING, "missing", NOTHING), DEFERRAL_ABSENT);
    assert_int_equal(add("missing", NOTHING, "final", FIT(2)), DEFERRAL_ABSENT);
    assert_int_equal(add("final", FIT(2), "old", FIT(1)), DEFERRAL_QUEUED);
    assert_int_equal(add("", NOTHING, "final", FIT(2)), DEFERRAL_ABSENT);
    assert_int_equal(add("new", FIT(3), "final", FIT(2)), DEFERRAL_QUEUED);
    assert_int_equal(plan[0].victim.inode, 1);
    assert_int_equal(plan[1].victim.inode, 0);
    assert_int_equal(plan_fate_of(plan, count, "final"), NAME_FILLED);
    assert_int_equal(plan_fate_of(plan, count, "new"), NAME_VACATED);
    assert_int_equal(plan_fate_of(plan, count, "missing"), NAME_UNTOUCHED);
}

static void no_file_takes_part_twice_and_no_unfit_one_at_all(void **state)
{
    (void)state;
    assert_int_equal(add("new", UNFIT(3), "final", NOTHING), DEFERRAL_WAITS);
    assert_int_equal(add("new", FIT(3), "final", UNFIT(2)), DEFERRAL_WAITS);
    assert_int_equal(add("", NOTHING, "final", UNFIT(2)), DEFERRAL_WAITS);
    assert_int_equal(add("new", FIT(3), "new", FIT(3)), DEFERRAL_WAITS);
    assert_int_equal(add("new", FIT(3), "final", NOTHING), DEFERRAL_QUEUED);
    assert_int_equal(add("final", NOTHING, "other", NOTHING), DEFERRAL_WAITS);
    assert_int_equal(add("other", FIT(4), "final", NOTHING), DEFERRAL_WAITS);
    assert_int_equal(add("", NOTHING, "final", NOTHING), DEFERRAL_WAITS);
}

static void a_rename_is_done_once_and_spares_newer_data(void **state)
{
    (void)state;
    assert_int_equal(add("new", FIT(3), "final", FIT(2)), DEFERRAL_QUEUED);
    assert_int_equal(plan_judge(plan, FIT(3), FIT(2)), OPERATION_DUE);
    assert_int_equal(plan_judge(plan, FIT(3), NOTHING), OPERATION_DUE);
    assert_int_equal(plan_judge(plan, FIT(4), FIT(3)), OPERATION_PAST);
    assert_int_equal(plan_judge(plan, NOTHING, FIT(2)), OPERATION_ORPHANED);
    assert_int_equal(plan_judge(plan, FIT(4), FIT(2)), OPERATION_ORPHANED);
    assert_int_equal(plan_judge(plan, FIT(3), FIT(4)), OPERATION_OVERTAKEN);
    assert_int_equal(plan_judge(plan, FIT(3), FILE_AT(2, ASKED + 1)), OPERATION_OVERTAKEN);
    assert_true(plan_takes_away(plan, 1, FIT(2)) && !plan_takes_away(plan, 1, FIT(4)));

    assert_int_equal(add("notes.new", FIT(5), "notes", NOTHING), DEFERRAL_QUEUED);
    assert_int_equal(plan_judge(&plan[0], FILE_AT(3, ASKED + 1), NOTHING), OPERATION_DUE);
    assert_int_equal(plan_judge(&plan[1], FILE_AT(5, ASKED + 1), NOTHING), OPERATION_ORPHANED);
}

static void neither_a_cached_mtime_nor_a_fast_clock_saves_a_victim(void **state)
{
    (void)state;
    assert_int_equal(add("", NOTHING, "old", FILE_AT(1, ASKED + 5)), DEFERRAL_QUEUED);
    assert_int_equal(plan_judge(plan, NOTHING, FILE_AT(1, ASKED + 5)), OPERATION_DUE);
    assert_int_equal(plan_judge(plan, NOTHING, FILE_AT(1, ASKED - 1)), OPERATION_DUE);
    assert_int_equal(plan_judge(plan, NOTHING, FILE_AT(1, ASKED + 6)), OPERATION_SPARED);
    assert_int_equal(plan_judge(plan, NOTHING, CHANGED(1, 1, ASKED + 6)), OPERATION_SPARED);
    assert_int_equal(plan_judge(plan, NOTHING, CHANGED(1, ASKED + 5, ASKED + 6)), OPERATION_DUE);
    assert_int_equal(plan_judge(plan, NOTHING, FILE_AT(2, ASKED + 5)), OPERATION_PAST);
    assert_int_equal(plan_judge(plan, NOTHING, NOTHING), OPERATION_PAST);
}

static void a_stored_operation_names_nothing_outside_its_directory(void **state)
{
    (void)state;
    static const char *const bad[] = {"../x", "a/b", "..", "."};
    struct error error;
    for (size_t i = 0; i < 2 * COUNT_OF(bad); i++) {
        struct operation operation = {.open_id = 1, .source = "new", .name = "final"};
        operation_seal(&operation);
        assert_int_equal(operation_check(&operation, &error), 0);
        strcpy(i % 2 ? operation.source : operation.name, bad[i / 2]);
        operation_seal(&operation);
        assert_fails(operation_check(&operation, &error), EBADMSG);
        operation.stamp.version++;
        assert_fails(operation_check(&operation, &error), EPROTONOSUPPORT);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(an_operation_is_judged_by_the_names_as_the_plan_leaves_them, clear),
        cmocka_unit_test_setup(no_file_takes_part_twice_and_no_unfit_one_at_all, clear),
        cmocka_unit_test_setup(a_rename_is_done_once_and_spares_newer_data, clear),
        cmocka_unit_test_setup(neither_a_cached_mtime_nor_a_fast_clock_saves_a_victim, clear),
        cmocka_unit_test(a_stored_operation_names_nothing_outside_its_directory),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
