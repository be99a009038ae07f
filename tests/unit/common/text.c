#include "tests/unit/support.h"

static void sizes_and_durations_change_unit_without_odd_values(void **state)
{
    (void)state;
    assert_string_equal(text_size(1023).text, "1023 B");
    assert_string_equal(text_size(1536).text, "1.5 KiB");
    assert_string_equal(text_size(MIB - 1).text, "1.0 MiB");
    assert_string_equal(text_size(INT64_MAX).text, "8.0 EiB");
    assert_string_equal(text_duration(0.25).text, "0.25 s");
    assert_string_equal(text_duration(9.999).text, "10 s");
    assert_string_equal(text_duration(179.6).text, "3 min 00 s");
    assert_string_equal(text_duration(7500).text, "2 h 05 min");
    assert_contains(text_duration(1e300).text, " h ");
}

static void a_cut_copy_says_so_and_is_terminated(void **state)
{
    (void)state;
    char text[4];
    assert_true(text_copy(text, sizeof text, "abc"));
    assert_false(text_copy(text, sizeof text, "defg"));
    assert_string_equal(text, "def");
    assert_true(text_format(text, sizeof text, "%d", 123));
    assert_false(text_format(text, sizeof text, "%d", 4567));
    assert_string_equal(text, "456");
}

static void escaping_keeps_text_and_disarms_the_rest(void **state)
{
    (void)state;
    const char *cases[][2] = {
        {"caf\u00e9 \U0001f600 a\\b", "caf\u00e9 \U0001f600 a\\b"},
        {"\n\x1b[2J\x7f", "\\x0a\\x1b[2J\\x7f"},
        {"\xc2\x9b", "\\xc2\\x9b"}, /* a control character of two bytes */
        {(const char[]){'\xe2', '\x80', '\xae', 0}, "\\xe2\\x80\\xae"}, /* right-to-left override */
        {"\xc0\xaf", "\\xc0\\xaf"},                                     /* overlong */
        {"\xed\xa0\x80", "\\xed\\xa0\\x80"},                            /* a surrogate */
        {"\xf4\x90\x80\x80", "\\xf4\\x90\\x80\\x80"},                   /* past Unicode */
        {"\xe2\x82", "\\xe2\\x82"},                                     /* cut short */
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        char once[64], twice[64];
        text_escape(once, sizeof once, cases[i][0]);
        text_escape(twice, sizeof twice, once);
        assert_string_equal(once, cases[i][1]);
        assert_string_equal(twice, once);
    }
}

static void escaping_never_cuts_inside_a_character(void **state)
{
    (void)state;
    char text[5];
    text_escape(text, sizeof text, "abc\u00e9");
    assert_string_equal(text, "abc");
    text_escape(text, sizeof text, "a\n");
    assert_string_equal(text, "a");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(sizes_and_durations_change_unit_without_odd_values),
        cmocka_unit_test(a_cut_copy_says_so_and_is_terminated),
        cmocka_unit_test(escaping_keeps_text_and_disarms_the_rest),
        cmocka_unit_test(escaping_never_cuts_inside_a_character),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
