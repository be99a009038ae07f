/* The settings page and the shipped files agree with the table. Runs from the repository's root. */
#include "common/config/conf.h"
#include "tests/unit/support.h"

#include <glob.h>

static struct conf *parse(const char *name, const char *text, size_t size)
{
    struct error error;
    struct conf *conf = conf_parse(name, text, size, STRICT, &error);
    if (!conf)
        fail_msg("%s", error.text);
    return conf;
}

static void the_page_has_exactly_the_tables_rows(void **state)
{
    (void)state;
    const char *page = get_file("docs/settings.md");
    const char *files = strstr(page, "## For a file"), *nodes = strstr(page, "## For a process"),
               *end = strstr(page, "## Which spool");
    require(files && nodes && end);
    for (int i = 0; i < SETTING_COUNT; i++) {
        const struct setting_info *info = setting_info(i);
        char hints[128] = "", row[512];
        if (info->e10_hint)
            text_format(hints, sizeof hints, "`%s`, `%s` ", info->hint, info->e10_hint);
        else if (info->hint)
            text_format(hints, sizeof hints, "`%s` ", info->hint);
        text_format(row, sizeof row, "\n| `%s` | %s| `%s` | %s |", info->key, hints, info->initial,
                    info->choices);
        const char *found = strstr(files, row);
        if (!found || (found < nodes) != (info->scope == SCOPE_FILE))
            fail_msg("missing, or under the wrong heading: %s", row);
    }
    int rows = 0;
    for (const char *at = files; (at = strstr(at + 1, "\n| `")) && at < end;)
        rows++;
    assert_int_equal(rows, SETTING_COUNT);
}

static void the_pages_examples_parse(void **state)
{
    (void)state;
    int examples = 0;
    for (const char *at = get_file("docs/settings.md"); (at = strstr(at, "```libconfig\n"));
         examples++) {
        at += strlen("```libconfig\n");
        conf_free(parse("docs/settings.md", at, (size_t)(strstr(at, "```") - at)));
    }
    assert_true(examples > 0);
}

static void the_commented_file_sets_nothing_and_shows_every_default(void **state)
{
    (void)state;
    char *text = get_file("config/spillway.conf");
    for (int uncommented = 0; uncommented <= 1; uncommented++) {
        struct conf *conf = parse("config/spillway.conf", text, strlen(text));
        struct settings settings;
        struct error error;
        assert_int_equal(conf_resolve(conf, NULL, STRICT, &settings, &error), 0);
        assert_int_equal(conf_has_rules(conf), uncommented);
        conf_free(conf);
        for (int i = 0; i < SETTING_COUNT; i++) {
            char value[PATH_MAX];
            settings_format(&settings, i, value, sizeof value);
            assert_string_equal(value, setting_info(i)->initial);
            assert_int_equal(settings.origin[i], uncommented ? FROM_FILE : FROM_DEFAULT);
        }
        /* Prose has exactly one space after its mark. */
        for (char *at = text; (at = strstr(at + 1, "\n#"));) {
            if (at[2] != ' ' || at[3] == ' ')
                at[1] = ' ';
        }
    }
}

static void the_site_examples_parse(void **state)
{
    (void)state;
    glob_t found;
    assert_int_equal(glob("config/examples/*.conf", 0, NULL, &found), 0);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        const char *text = get_file(found.gl_pathv[i]);
        struct conf *conf = parse(found.gl_pathv[i], text, strlen(text));
        assert_true(conf_has_rules(conf));
        conf_free(conf);
    }
    globfree(&found);
}

int main(void)
{
    clear_spillway_variables();
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_page_has_exactly_the_tables_rows),
        cmocka_unit_test(the_pages_examples_parse),
        cmocka_unit_test(the_commented_file_sets_nothing_and_shows_every_default),
        cmocka_unit_test(the_site_examples_parse),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
