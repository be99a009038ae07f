#include "common/config/settings.h"
#include "tests/unit/support.h"

static struct error error;

static struct settings with(enum setting setting, const char *value)
{
    struct settings settings;
    settings_defaults(&settings);
    if (settings_set(&settings, setting, value, FROM_FILE, &error) < 0)
        fail_msg("%s", error.text);
    return settings;
}

static const char *shown(const struct settings *settings, enum setting setting)
{
    static char text[PATH_MAX];
    settings_format(settings, setting, text, sizeof text);
    return text;
}

static void assert_refused(enum setting setting, const char *value)
{
    struct settings settings;
    settings_defaults(&settings);
    if (settings_set(&settings, setting, value, FROM_ENVIRONMENT, &error) == 0)
        fail_msg("\"%s\" was taken as %s", value, shown(&settings, setting));
    assert_contains(error.text, setting_info(setting)->choices);
    assert_string_equal(shown(&settings, setting), setting_info(setting)->initial);
    assert_int_equal(settings.origin[setting], FROM_DEFAULT);
}

static void every_row_is_whole_and_its_default_reads_back(void **state)
{
    (void)state;
    for (int i = 0; i < SETTING_COUNT; i++) {
        const struct setting_info *info = setting_info(i);
        struct settings settings = with(i, info->initial);
        assert_string_equal(shown(&settings, i), info->initial);
        assert_int_equal(setting_by_key(info->key, &error), i);
        assert_memory_equal(info->variable, "SPILLWAY_", 9);
        assert_int_equal(strcasecmp(info->variable + 9, info->key), 0);
        assert_true(*info->summary && *info->choices);
    }
}

static void words_reach_their_fields(void **state)
{
    (void)state;
    assert_int_equal(with(SETTING_FLUSH, " OnClose\t").flush, FLUSH_ONCLOSE);
    assert_int_equal(with(SETTING_FLUSH, "flush_onclose").flush, FLUSH_ONCLOSE);
    assert_int_equal(with(SETTING_FLUSH, "FLUSH_IMMEDIATE").flush, FLUSH_IMMEDIATE);
    assert_int_equal(with(SETTING_CLOSE, "finalize").close, CLOSE_FINALIZE);
    assert_int_equal(with(SETTING_CLOSE, "detach\r").close, CLOSE_DETACH);
    assert_int_equal(with(SETTING_SYNC, "local").sync, SYNC_LOCAL);
    assert_int_equal(with(SETTING_INDEPENDENT, "stage").independent, INDEPENDENT_STAGE);
    assert_int_equal(with(SETTING_INDEPENDENT, "direct").independent, INDEPENDENT_DIRECT);
    assert_int_equal(with(SETTING_LOG, "error").log, SAY_ERROR);
    assert_int_equal(with(SETTING_LOG, "debug").log, SAY_DEBUG);
    assert_refused(SETTING_CLOSE, "wai");
    assert_refused(SETTING_CLOSE, "waits");
    assert_refused(SETTING_CLOSE, "");
}

static void switches_have_many_spellings(void **state)
{
    (void)state;
    const char *on[] = {"enable", "TRUE", "Yes", "on", " 1 "},
               *off[] = {"Disable", "false", "NO", "off", "0"};
    for (size_t i = 0; i < COUNT_OF(on); i++) {
        assert_true(with(SETTING_CACHE, on[i]).cache);
        assert_false(with(SETTING_CACHE, off[i]).cache);
        assert_false(with(SETTING_DISCARD, off[i]).discard);
    }
    assert_refused(SETTING_CACHE, "2");
}

static void sizes_are_exact(void **state)
{
    (void)state;
    const struct {
        const char *text;
        int64_t bytes;
    } cases[] = {
        {"4096", 4096},          {"64M", 64 * MIB},
        {"64 m", 64 * MIB},      {"64\u00a0MiB", 64 * MIB},
        {"1.5 TiB", 1536 * GIB}, {"1kB", 1000},
        {"2 GB", 2000000000},    {".5K", 512},
        {"1.1GB", 1100000000},   {"4294967296", 4 * GIB},
        {"1 048 576", MIB},      {"010", 10},
        {"0.0001K", 1},          {"9223372036854775807", INT64_MAX},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct settings settings = with(SETTING_CAPACITY, cases[i].text);
        assert_int_equal(amount_of(settings.capacity, 7), cases[i].bytes);
        settings = with(SETTING_CAPACITY, shown(&settings, SETTING_CAPACITY));
        assert_int_equal(settings.capacity.bytes, cases[i].bytes);
    }
}

static void doubtful_sizes_are_refused(void **state)
{
    (void)state;
    const char *bad[] = {
        "",      "M",   "-1",   "0",   "0%",   "101%", "1,5G",  "1 5G",
        "1.024", "1e9", "0x10", "nan", "5 MM", "1G/s", "8192P", "9223372036854775808",
        "1..5G"};
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        assert_refused(SETTING_CAPACITY, bad[i]);
}

static void shares_are_of_a_whole(void **state)
{
    (void)state;
    struct settings settings = with(SETTING_RESERVE, "12.05 %");
    assert_int_equal(amount_of(settings.reserve, 100001), 12050);
    assert_string_equal(shown(&settings, SETTING_RESERVE), "12.05%");
    assert_int_equal(amount_of(with(SETTING_RESERVE, "100%").reserve, INT64_MAX), INT64_MAX);
    assert_int_equal(amount_of(with(SETTING_RESERVE, "0").reserve, GIB), 0);
}

static void rates_durations_and_counts(void **state)
{
    (void)state;
    assert_int_equal(with(SETTING_BANDWIDTH, "200M").bandwidth, 200 * MIB);
    assert_int_equal(with(SETTING_BANDWIDTH, "1 GB / s").bandwidth, 1000000000);
    assert_int_equal(with(SETTING_BANDWIDTH, "None").bandwidth, 0);
    assert_refused(SETTING_BANDWIDTH, "10Gbit/s");
    assert_refused(SETTING_BANDWIDTH, "1G/min");
    assert_int_equal(with(SETTING_TIMEOUT, "500ms").timeout_ms, 500);
    assert_int_equal(with(SETTING_TIMEOUT, "1.5s").timeout_ms, 1500);
    assert_int_equal(with(SETTING_TIMEOUT, "5 MIN").timeout_ms, 300000);
    assert_int_equal(with(SETTING_TIMEOUT, "2h").timeout_ms, 7200000);
    assert_int_equal(with(SETTING_TIMEOUT, "30").timeout_ms, 30000);
    assert_int_equal(with(SETTING_IDLE, "0").idle_ms, 0);
    assert_refused(SETTING_TIMEOUT, "0");
    assert_refused(SETTING_TIMEOUT, "366d");
    assert_refused(SETTING_TIMEOUT, "1m30s");
    assert_int_equal(with(SETTING_THREADS, "64").threads, 64);
    assert_int_equal(with(SETTING_FENCE_LIMIT, "0").fence_limit, 0);
    assert_refused(SETTING_THREADS, "0");
    assert_refused(SETTING_THREADS, "2.5");
    assert_refused(SETTING_THREADS, "4294967297");
}

static void paths_keep_their_case_and_only_a_job_may_give_a_relative_one(void **state)
{
    (void)state;
    struct settings settings = with(SETTING_SPOOL, " /Local/My Disk ");
    assert_string_equal(settings.spool, "/Local/My Disk");
    assert_int_equal(settings_set(&settings, SETTING_SPOOL, "here", FROM_FILE, &error), -1);
    assert_int_equal(settings_set(&settings, SETTING_SPOOL, "here", FROM_HINT, &error), 0);
    char long_path[PATH_MAX + 1] = "";
    memset(long_path, '/', PATH_MAX);
    assert_int_equal(settings_set(&settings, SETTING_SPOOL, long_path, FROM_HINT, &error), -1);
    assert_string_equal(settings.spool, "here");
    assert_refused(SETTING_SPOOL, "/two\nlines");
}

static void a_misspelt_key_suggests_the_right_one(void **state)
{
    (void)state;
    const char *cases[][2] = {
        {"bandwith", "mean \"bandwidth\""},     {"fulsh", "mean \"flush\""},
        {"spool_dir", "mean \"spool\""},        {"user_spool", "mean \"user_spools\""},
        {"local_cache_path", "mean \"spool\""}, {"zebra", "valid keys: cache, spool, flush"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_int_equal(setting_by_key(cases[i][0], &error), -1);
        assert_contains(error.text, cases[i][1]);
    }
    assert_int_equal(setting_by_key("Fence-Limit", &error), SETTING_FENCE_LIMIT);
}

static void hints_have_both_spellings_and_a_bad_one_warns_once(void **state)
{
    (void)state;
    struct settings settings = with(SETTING_CLOSE, "detach");
    int saved = capture_start();
    settings_read_hint(&settings, "e10_cache", "disable");
    settings_read_hint(&settings, "e10_cache_path", "/ssd");
    settings_read_hint(&settings, "e10_cache_flush_flag", "flush_onclose");
    settings_read_hint(&settings, "e10_cache_discard_flag", "disable");
    settings_read_hint(&settings, "local_cache_sync", "local");
    settings_read_hint(&settings, "cb_nodes", "1");
    settings_read_hint(&settings, "local_cache_close", "soon");
    settings_read_hint(&settings, "local_cache_close", "soon");
    const char *said = capture_end(saved);
    assert_int_equal(count_lines(said), 1);
    assert_contains(said, "wait, finalize, detach");
    assert_true(!settings.cache && !settings.discard && settings.flush == FLUSH_ONCLOSE);
    assert_string_equal(settings.spool, "/ssd");
    assert_int_equal(settings.origin[SETTING_SYNC], FROM_HINT);
    assert_int_equal(settings.close, CLOSE_DETACH);
}

static void a_bad_variable_fails_a_program_but_not_a_job(void **state)
{
    (void)state;
    struct settings settings = with(SETTING_SYNC, "local");
    setenv("SPILLWAY_FLUSH", "never", 1);
    setenv("SPILLWAY_SYNC", "", 1);
    setenv("SPILLWAY_THREADS", "2", 1);
    assert_int_equal(settings_read_environment(&settings, STRICT, &error), -1);
    assert_string_equal(error.text,
                        "SPILLWAY_FLUSH: bad value \"never\" for flush; valid: immediate, onclose");
    int saved = capture_start();
    int result = settings_read_environment(&settings, LENIENT, &error);
    assert_int_equal(count_lines(capture_end(saved)), 1);
    assert_int_equal(result, 0);
    assert_true(settings.flush == FLUSH_IMMEDIATE && settings.sync == SYNC_LOCAL);
    assert_int_equal(settings.threads, 2);
}

static void a_site_can_forbid_a_jobs_own_spool(void **state)
{
    (void)state;
    struct settings settings = with(SETTING_USER_SPOOLS, "disable");
    assert_int_equal(settings_set(&settings, SETTING_USER_SPOOLS, "on", FROM_ENVIRONMENT, &error),
                     -1);
    assert_int_equal(settings_set(&settings, SETTING_SPOOL, "/ruled", FROM_RULE, &error), 0);
    setenv("SPILLWAY_SPOOL", "/mine", 1);
    int saved = capture_start();
    int result = settings_read_environment(&settings, STRICT, &error);
    settings_read_hint(&settings, "local_cache_path", "/also-mine");
    const char *said = capture_end(saved);
    assert_int_equal(result, 0);
    assert_int_equal(count_lines(said), 1);
    assert_contains(said, "user_spools");
    assert_string_equal(settings.spool, "/ruled");
    assert_int_equal(settings.origin[SETTING_SPOOL], FROM_RULE);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(every_row_is_whole_and_its_default_reads_back),
        scratch_test(words_reach_their_fields),
        scratch_test(switches_have_many_spellings),
        scratch_test(sizes_are_exact),
        scratch_test(doubtful_sizes_are_refused),
        scratch_test(shares_are_of_a_whole),
        scratch_test(rates_durations_and_counts),
        scratch_test(paths_keep_their_case_and_only_a_job_may_give_a_relative_one),
        scratch_test(a_misspelt_key_suggests_the_right_one),
        scratch_test(hints_have_both_spellings_and_a_bad_one_warns_once),
        scratch_test(a_bad_variable_fails_a_program_but_not_a_job),
        scratch_test(a_site_can_forbid_a_jobs_own_spool),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
