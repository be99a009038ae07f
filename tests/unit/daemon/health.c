#include "daemon/file/health.h"
#include "daemon/file/tickets.h"
#include "daemon/work/custody.h"
#include "tests/unit/support.h"

#include <errno.h>

enum { START = 100000, TIMEOUT_MS = 60000 };

static bool note(struct health *health, int code, uint32_t nodes, int64_t now)
{
    struct identity identity = {.nodes = nodes, .timeout_ms = TIMEOUT_MS};
    return health_note_failure(health, &(struct error){.code = code}, &identity, now);
}

/* Fails at every retry, and returns how long it took until that was reported. */
static int64_t fail_until_stuck(struct health *health, int code, uint32_t nodes)
{
    int64_t now = START;
    *health = (struct health){0};
    assert_true(note(health, code, nodes, now));
    while (health->state == HEALTH_RETRYING) {
        assert_in_range(health->retry_ms, now + 1, now + 2000);
        now = health->retry_ms;
        bool news = note(health, code, nodes, now);
        assert_int_equal(news, health_is_stuck(health->state));
    }
    return now - START;
}

static void each_error_is_retried_for_as_long_as_it_deserves(void **state)
{
    (void)state;
    static const struct {
        int code;
        uint32_t nodes;
        int64_t patience_ms;
        enum health_state end;
    } cases[] = {
        {EIO, 1, TIMEOUT_MS, HEALTH_FAILED},  {ENOSPC, 1, 3000, HEALTH_FAILED},
        {EDQUOT, 1, 3000, HEALTH_FAILED},     {EFBIG, 1, 0, HEALTH_FAILED},
        {EROFS, 1, 0, HEALTH_FAILED},         {CUSTODY_HELD, 1, 0, HEALTH_HELD},
        {CUSTODY_HELD, 2, 3000, HEALTH_HELD},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct health health;
        assert_int_equal(fail_until_stuck(&health, cases[i].code, cases[i].nodes),
                         cases[i].patience_ms);
        assert_int_equal(health.state, cases[i].end);
        assert_int_equal(health.retry_ms, NEVER);
    }
}

static void a_missing_mount_is_tried_again_unasked(void **state)
{
    (void)state;
    struct health health;
    int64_t stuck_ms = START + fail_until_stuck(&health, ENOTCONN, 1);
    assert_int_equal(health.state, HEALTH_FAILED);
    assert_int_equal(health.retry_ms, stuck_ms + 10000);
}

static void only_a_success_takes_a_reported_failure_back(void **state)
{
    (void)state;
    struct health health;
    fail_until_stuck(&health, EROFS, 1);
    assert_false(note(&health, EROFS, 1, START + 1));
    assert_true(note(&health, EIO, 1, START + 2));
    assert_int_equal(health.state, HEALTH_FAILED);

    health_note_success(&health);
    assert_int_equal(health.state, HEALTH_GOOD);
    assert_true(note(&health, EIO, 1, START + 2 * TIMEOUT_MS));
    assert_int_equal(health.state, HEALTH_RETRYING);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_error_is_retried_for_as_long_as_it_deserves),
        cmocka_unit_test(a_missing_mount_is_tried_again_unasked),
        cmocka_unit_test(only_a_success_takes_a_reported_failure_back),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
