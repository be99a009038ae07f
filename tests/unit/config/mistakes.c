/* Slips that must stay small: a misspelt variable, a ~ that no shell saw, a typo in the file. */
#include "common/config/conf.h"
#include "tests/unit/support.h"

static struct error error;
static struct settings settings;

/* Returns what was said. */
static const char *load(enum strictness strictness, int expected)
{
    setenv("SPILLWAY_CONFIG", "/dev/null", 0);
    int saved = capture_start();
    int result = conf_settings(strictness, &settings, &error);
    const char *said = capture_end(saved);
    assert_int_equal(result, expected);
    return said;
}

static void a_misspelt_variable_warns_once_with_the_nearest_name(void **state)
{
    (void)state;
    const char *cases[][2] = {
        {"SPILLWAY_CLOES", "SPILLWAY_CLOES; did you mean SPILLWAY_CLOSE?"},
        {"SPILLWAY_close", "mean SPILLWAY_CLOSE?"},
        {"SPILLWAY_SPOOL_DIR", "mean SPILLWAY_SPOOL?"},
        {"SPILLWAY_CONF", "mean SPILLWAY_CONFIG?"},
        {"SPILLWAY_ZEBRA", "SPILLWAY_ZEBRA; see spillway.conf(5)"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        setenv(cases[i][0], "detach", 1);
        const char *said = load(STRICT, 0);
        assert_int_equal(count_lines(said), 1);
        assert_contains(said, cases[i][1]);
        assert_int_equal(settings.close, CLOSE_WAIT);
    }
}

static void our_variables_and_those_of_modules_are_silent(void **state)
{
    (void)state;
    for (int i = 0; i < SETTING_COUNT; i++) {
        if (setting_info(i)->scope != SCOPE_SITE)
            setenv(setting_info(i)->variable, setting_info(i)->initial, 1);
    }
    const char *names[] = {"SPILLWAY_REPORT", "SPILLWAY_SUMMARY", "SPILLWAY_ABORT_ON_BUG",
                           "SPILLWAY_WARNED", "SPILLWAY_ROOT",    "SPILLWAY_VERSION"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        setenv(names[i], "1", 1);
    setenv("SPILLWAY_EMPTY", "", 1);
    assert_string_equal(load(STRICT, 0), "");
}

static void a_tilde_is_the_home_directory(void **state)
{
    (void)state;
    setenv("HOME", "/home/a [b]*", 1);
    setenv("SPILLWAY_SPOOL", " ~/x*/~", 1);
    setenv("SPILLWAY_SOCKET", "~", 1);
    load(STRICT, 0);
    assert_string_equal(settings.spool, "/home/a [b]*/x*/~");
    assert_string_equal(settings.socket, "/home/a [b]*");
    settings_read_hint(&settings, "local_cache_path", "~/y");
    assert_string_equal(settings.spool, "/home/a [b]*/y");
}

static void a_tilde_with_no_home_is_refused(void **state)
{
    (void)state;
    setenv("SPILLWAY_SPOOL", "~no-such-user/x", 1);
    load(STRICT, -1);
    assert_contains(error.text, "no home directory is known for the spool \"~no-such-user/x\"");
    setenv("HOME", "~", 1);
    setenv("SPILLWAY_SPOOL", "~/x", 1);
    assert_contains(load(LENIENT, 0), "no home directory");
    assert_string_equal(settings.spool, "/var/tmp");
}

static void a_command_can_pass_over_the_file_but_not_a_variable(void **state)
{
    (void)state;
    put_file("conf", "sync = local;\nbandwith = 1G;");
    setenv("SPILLWAY_CONFIG", "conf", 1);
    load(STRICT, -1);
    assert_contains(load(LENIENT_FILE, 0), "conf:2: unknown key \"bandwith\"");
    assert_int_equal(settings.sync, SYNC_LOCAL);
    setenv("SPILLWAY_CLOSE", "soon", 1);
    load(LENIENT_FILE, -1);
    assert_contains(error.text, "SPILLWAY_CLOSE: bad value");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(a_misspelt_variable_warns_once_with_the_nearest_name),
        scratch_test(our_variables_and_those_of_modules_are_silent),
        scratch_test(a_tilde_is_the_home_directory),
        scratch_test(a_tilde_with_no_home_is_refused),
        scratch_test(a_command_can_pass_over_the_file_but_not_a_variable),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
