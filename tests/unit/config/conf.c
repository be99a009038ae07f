#include "common/config/conf.h"
#include "tests/unit/support.h"

#include <errno.h>
#include <locale.h>
#include <sys/stat.h>

static struct error error;

static struct conf *parse(const char *text, enum strictness strictness)
{
    return conf_parse("f", text, strlen(text), strictness, &error);
}

/* Frees the conf. */
static struct settings resolve(struct conf *conf, const char *path)
{
    struct settings settings;
    if (!conf || conf_resolve(conf, path, STRICT, &settings, &error) < 0)
        fail_msg("%s", error.text);
    conf_free(conf);
    return settings;
}

static struct settings of(const char *text, const char *path)
{
    return resolve(parse(text, STRICT), path);
}

static struct conf *load(const char *path)
{
    setenv("SPILLWAY_CONFIG", path, 1);
    return conf_load(STRICT, &error);
}

static void assert_fault(const struct conf *conf, const char *start)
{
    if (conf || strncmp(error.text, start, strlen(start)) != 0)
        fail_msg("expected \"%s\", got \"%s\"", start, conf ? "no fault" : error.text);
}

static void files_read_the_same_however_they_were_saved(void **state)
{
    (void)state;
    const char *texts[] = {
        "close = \"detach\";\ncapacity = \"64M\";\n",
        "# comment\r\nclose = \"detach\";\r\ncapacity = \"64M\";\r\n",
        "# comment\rclose = detach\rcapacity = 64M\r",
        "\ufeffclose = \"detach\"; capacity = \"64M\"; # no newline",
        "Close : \" DETACH \"\nCAPACITY\u00a0=\t64 MiB // it's \"big",
        "close = detach capacity = 67108864L",
        "/* close = wait;\n */ close =\n detach /* ; */; capacity = \"64\" \"M\";",
    };
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        struct settings settings = of(texts[i], NULL);
        assert_int_equal(settings.close, CLOSE_DETACH);
        assert_int_equal(settings.capacity.bytes, 64 * MIB);
        assert_int_equal(settings.origin[SETTING_CAPACITY], FROM_FILE);
    }
    static const char utf16[] = "\xff\xfel\0o\0g\0=\0i\0n\0f\0o\0\r\0\n";
    assert_int_equal(resolve(conf_parse("f", utf16, sizeof utf16, STRICT, &error), NULL).log,
                     SAY_INFO);
}

static void comment_marks_in_a_path_are_part_of_it(void **state)
{
    (void)state;
    assert_string_equal(of("spool = \"/a#b//c/*\\\"\";", NULL).spool, "/a#b//c/*\"");
    assert_string_equal(of("spool = /a#b//c # comment", NULL).spool, "/a#b//c");
}

static void unquoted_numbers_never_wrap(void **state)
{
    (void)state;
    assert_int_equal(of("capacity = 10737418240;", NULL).capacity.bytes, 10 * GIB);
    assert_int_equal(of("bandwidth = 4294967296;", NULL).bandwidth, 4 * GIB);
    assert_int_equal(of("timeout = 1.5;", NULL).timeout_ms, 1500);
    assert_fault(parse("threads = 4294967297;", STRICT), "f:1: bad value \"4294967297\"");
    assert_fault(parse("capacity = 18446744073709551617;", STRICT), "f:1: bad value");
}

static void each_fault_has_its_line(void **state)
{
    (void)state;
    const char *cases[][2] = {
        {"\r\n/*\n*/close = \"later\";",
         "f:3: bad value \"later\" for close; valid: wait, finalize, detach"},
        {"\nbandwith = 1;", "f:2: unknown key \"bandwith\"; did you mean \"bandwidth\"?"},
        {"rule = ();", "f:1: unknown key \"rule\"; did you mean \"rules\"?"},
        {"log = info;\nlog = warn;", "f:2: duplicate"},
        {"log = info;\nLOG = warn;", "f:2: log is set twice"},
        {"log = ;", "f:1: bad value \"\""},
        {"log = [\"info\"];", "f:1: log takes one value"},
        {"\nlog \"info\";", "f:2: syntax error"},
        {"capacity = 1,5G;", "f:1: bad value \"1,5G\""},
        {"threads =\n# next\ntimeout = 5;", "f:1: this key has no value"},
        {"log = 'info';", "f:1: use straight double quotes"},
        {"log = \u201cinfo\u201d;", "f:1: use straight double quotes"},
        {"log = \"info;\nsync = \"local\";", "f:1: this text has no closing quote"},
        {"\n/* open\nlog = info;", "f:2: this comment has no closing"},
        {"a = (((((((((())))))))));", "f:1: brackets are nested too deeply"},
        {"spool = \"~/ssd\";", "f:1: bad value \"~/ssd\" for spool; valid: an absolute path"},
        {"rules = {};", "f:1: rules is one list"},
        {"rules = (\n{ cache = off; });", "f:2: this rule has no path"},
        {"rules = ({ path = \"scratch\"; });", "f:1: bad path \"scratch\""},
        {"rules = ({ path = []; });", "f:1: bad path"},
        {"rules = ({ paths = \"/\"; });", "f:1: unknown key \"paths\"; did you mean \"path\"?"},
        {"rules = ({ path = \"/\";\ncapacity = 1G; });", "f:2: capacity cannot differ by path"},
        {"rules = ({ path = \"/\"; user_spools = on; });", "f:1: user_spools can be set only"},
        {"rules = ({ path = \"/\"; hints = { a = (); }; });", "f:1: bad hint a"},
        {"rules = ({ path = \"/\"; hints = { local_cache = 7; }; });", "f:1: bad value \"7\""},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_fault(parse(cases[i][0], STRICT), cases[i][1]);
    assert_fault(conf_parse("f", "\n\0log = x;", 10, STRICT, &error), "f:2: a NUL byte");
}

static void a_job_keeps_the_good_part_of_a_bad_file(void **state)
{
    (void)state;
    int saved = capture_start();
    struct conf *conf =
        parse("colse = wait; flush = never; sync = local;\n"
              "rules = ({ path = \"x\"; cache = off; }, { path = \"/\"; close = detach; });",
              LENIENT);
    struct conf *broken = parse("sync = local; }", LENIENT);
    assert_int_equal(count_lines(capture_end(saved)), 4);
    struct settings settings = resolve(conf, "/x");
    assert_true(settings.cache && settings.sync == SYNC_LOCAL && settings.close == CLOSE_DETACH);
    assert_int_equal(resolve(broken, NULL).sync, SYNC_GLOBAL);
}

static bool matches(const char *pattern, const char *path)
{
    char text[256];
    text_format(text, sizeof text, "rules = ({ path = %s; cache = off; });", pattern);
    return !of(text, path).cache;
}

static void patterns_cover_whole_directories(void **state)
{
    (void)state;
    assert_true(matches("\"/scratch\"", "/scratch/a/b.h5"));
    assert_true(matches("\"/scratch/\"", "/scratch/a"));
    assert_false(matches("\"/scratch\"", "/scratch2/a"));
    assert_true(matches("\"/\"", "/a"));
    assert_false(matches("\"/\"", NULL));
    assert_true(matches("/scratch/*/ckpt", "/scratch/a/b/ckpt/.1"));
    assert_true(matches("\"*.h[45]\"", "/a/b.h5"));
    assert_true(matches("*.h[45]", "/a/b.h5"));
    assert_false(matches("\"*.h5\"", "/a/b.h5.old"));
    assert_true(matches("[\"/a\", \"/b\"]", "/b/c"));
}

static void each_place_overrides_the_weaker_ones(void **state)
{
    (void)state;
    const char *text =
        "rules = ({ path = \"/a\"; timeout = 2; sync = local; },"
        "{ path = \"/a/b\"; timeout = 3; hints = { e10_cache = off; }; }); timeout = 1;";
    assert_int_equal(of(text, "/z").timeout_ms, 1000);
    assert_int_equal(of(text, "/a/z").timeout_ms, 2000);
    struct settings settings = of(text, "/a/b/z");
    assert_true(settings.timeout_ms == 3000 && settings.sync == SYNC_LOCAL && !settings.cache);
    assert_int_equal(settings.origin[SETTING_CACHE], FROM_RULE);
    setenv("SPILLWAY_CACHE", "on", 1);
    assert_true(of(text, "/a/b/z").cache);
    assert_int_equal(conf_resolve(NULL, "/a", STRICT, &settings, &error), 0);
    assert_int_equal(settings.timeout_ms, 60000);
    assert_int_equal(settings.origin[SETTING_CACHE], FROM_ENVIRONMENT);
}

static void note_hint(void *context, const char *hint, const char *value)
{
    text_format(strchr(context, '\0'), 64, "%s=%s ", hint, value);
}

static void rules_pass_any_hint_on_as_written(void **state)
{
    (void)state;
    struct conf *conf = parse(
        "rules = ("
        "{ path = \"/\"; hints = { cb_buffer_size = 8589934592; local_cache = on; a = true; }; },"
        "{ path = \"/other\"; hints = { b = 1; }; },"
        "{ path = \"*.h5\"; hints = { cb_config_list = *:2; a = \"No\"; }; });",
        STRICT);
    char seen[512] = "";
    assert_true(conf_has_rules(conf));
    assert_false(conf_has_rules(NULL));
    conf_each_hint(conf, "/x.h5", note_hint, seen);
    assert_string_equal(seen, "cb_buffer_size=8589934592 a=true cb_config_list=*:2 a=No ");
    conf_free(conf);
}

static void includes_are_relative_to_the_file_that_names_them(void **state)
{
    (void)state;
    assert_int_equal(mkdir("etc", 0700), 0);
    put_file("part", "threads = 1;");
    put_file("etc/part", "\ufeff\r\ncapacity = 10737418240; # end");
    put_file("etc/main", "log = info;\n@include \"part\"\nsync = local;\n");
    struct settings settings = resolve(load("etc/main"), NULL);
    assert_true(settings.threads == 4 && settings.sync == SYNC_LOCAL && settings.log == SAY_INFO);
    assert_int_equal(settings.capacity.bytes, 10 * GIB);

    put_file("etc/main", "\n@include \"part\"\n\nsync = x;\n");
    assert_fault(load("etc/main"), "etc/main:4: bad value");
    put_file("etc/part", "\n\nlog = x;");
    assert_fault(load("etc/main"), "etc/part:3: bad value");
}

static void bad_includes_neither_exit_nor_hang(void **state)
{
    (void)state;
    assert_int_equal(mkfifo("pipe", 0600), 0);
    const char *cases[][2] = {
        {"@include \".\"", "main:1: cannot include: .: a directory"},
        {"@include \"pipe\"", "main:1: cannot include: pipe: not a regular file"},
        {"\n@include \"absent\"", "main:2: cannot include: absent: No such file"},
        {"@include \"main\"", "main:1: too many includes"},
        {"@include main", "main:1: syntax error"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        put_file("main", cases[i][0]);
        assert_fault(load("main"), cases[i][1]);
    }
}

static void a_named_file_must_be_a_small_file(void **state)
{
    (void)state;
    assert_true(resolve(load("/dev/null"), NULL).cache);
    assert_fault(load("."), ".: a directory");
    put_file("big", "");
    assert_int_equal(truncate("big", MIB), 0);
    assert_fault(load("big"), "big: larger than 256 KiB");
    assert_fault(load("absent"), "absent: No such file");
    struct settings settings;
    assert_int_equal(conf_settings(STRICT, &settings, &error), -1);
    int saved = capture_start();
    int result = conf_settings(LENIENT, &settings, &error);
    assert_int_equal(count_lines(capture_end(saved)), 1);
    assert_int_equal(result, 0);
    assert_true(settings.cache);
}

static void the_threads_locale_is_left_alone(void **state)
{
    (void)state;
    locale_t own = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    uselocale(own);
    conf_free(parse("log = info;", STRICT));
    assert_ptr_equal(uselocale(LC_GLOBAL_LOCALE), own);
    freelocale(own);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(files_read_the_same_however_they_were_saved),
        scratch_test(comment_marks_in_a_path_are_part_of_it),
        scratch_test(unquoted_numbers_never_wrap),
        scratch_test(each_fault_has_its_line),
        scratch_test(a_job_keeps_the_good_part_of_a_bad_file),
        scratch_test(patterns_cover_whole_directories),
        scratch_test(each_place_overrides_the_weaker_ones),
        scratch_test(rules_pass_any_hint_on_as_written),
        scratch_test(includes_are_relative_to_the_file_that_names_them),
        scratch_test(bad_includes_neither_exit_nor_hang),
        scratch_test(a_named_file_must_be_a_small_file),
        scratch_test(the_threads_locale_is_left_alone),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
