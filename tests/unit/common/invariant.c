#include "common/base/invariant.h"
#include "tests/unit/support.h"

#include <errno.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>

enum { SEED, TREE };
static const struct state_row table[] = {[SEED] = {"seed", STATE_BIT(TREE)}, [TREE] = {"tree", 0}};

/* How a process ends that makes an illegal move, and exits with 0 if it gets the error. */
static int fate(bool in_library)
{
    int status = 0;
    pid_t child = fork();
    if (child == 0) {
        struct error error = {0};
        signal(SIGABRT, SIG_DFL);
        prctl(PR_SET_DUMPABLE, 0);
        if (in_library)
            invariants_spare_process();
        int result = state_check_move("a plant", table, TREE, SEED, &error);
        _exit(result < 0 && error.code == ENOTRECOVERABLE ? 0 : 1);
    }
    require(child > 0 && waitpid(child, &status, 0) == child);
    return WIFSIGNALED(status) ? -WTERMSIG(status) : WEXITSTATUS(status);
}

static void a_bug_ends_all_but_a_users_job(void **state)
{
    (void)state;
    int saved = capture_start();
    unsetenv(ABORT_ON_BUG_VARIABLE);
    int daemon = fate(false), job = fate(true);
    setenv(ABORT_ON_BUG_VARIABLE, "1", 1);
    int tested_job = fate(true);
    char *said = capture_end(saved);
    assert_int_equal(daemon, -SIGABRT);
    assert_int_equal(job, 0);
    assert_int_equal(tested_job, -SIGABRT);
    assert_contains(said, "a plant cannot go from tree to seed");
    assert_int_equal(count_lines(said), 3);
}

static void what_holds_passes(void **state)
{
    struct error error = {0};
    assert_int_equal(state_check_move("a plant", table, SEED, TREE, &error), 0);
    assert_int_equal(INVARIANT(state != NULL, &error), 0);
    assert_int_equal(error.code, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(a_bug_ends_all_but_a_users_job),
        cmocka_unit_test(what_holds_passes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
