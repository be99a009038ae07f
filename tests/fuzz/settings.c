/* The input as a configuration file, and as the value of each setting. */
#include "common/config/conf.h"
#include "tests/fuzz/fuzz.h"

static void check_hint(void *context, const char *hint, const char *value)
{
    (void)context;
    require(*hint && *value && setting_by_hint(hint) < 0);
}

static void check_reads_back(const struct settings *settings, enum setting setting)
{
    char first[PATH_MAX], second[PATH_MAX];
    struct settings again;
    struct error error;
    again.user_spools = true;
    settings_format(settings, setting, first, sizeof first);
    enum origin origin =
        setting == SETTING_SPOOL || setting == SETTING_SOCKET ? FROM_HINT : FROM_FILE;
    require(settings_set(&again, setting, first, origin, &error) == 0);
    settings_format(&again, setting, second, sizeof second);
    require(strcmp(first, second) == 0);
}

static void as_file(const char *text, size_t size, enum strictness strictness)
{
    struct error error = {0};
    struct settings settings;
    struct conf *conf = conf_parse("f", text, size, strictness, &error);
    require(conf || (strictness == STRICT && strncmp(error.text, "f:", 2) == 0));
    require(conf_resolve(conf, "/lustre/a/checkpoints/b.h5", LENIENT, &settings, &error) == 0);
    conf_each_hint(conf, "/lustre/a/checkpoints/b.h5", check_hint, NULL);
    for (int i = 0; i < SETTING_COUNT; i++) {
        if (settings.origin[i] != FROM_DEFAULT)
            check_reads_back(&settings, i);
    }
    conf_free(conf);
}

static void as_value(const char *text)
{
    struct settings settings;
    struct error error;
    settings_defaults(&settings);
    for (int i = 0; i < SETTING_COUNT; i++) {
        if (settings_set(&settings, i, text, FROM_HINT, &error) == 0)
            check_reads_back(&settings, i);
    }
    require(amount_of(settings.capacity, INT64_MAX) > 0 && amount_of(settings.reserve, 1) >= 0);
    require(setting_by_key(text, &error) < SETTING_COUNT);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    say_set_level(SAY_ERROR);
    as_file((const char *)data, size, STRICT);
    as_file((const char *)data, size, LENIENT);
    char *text = strndup((const char *)data, size);
    require(text);
    as_value(text);
    free(text);
    return 0;
}
