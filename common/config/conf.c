/* Loading goes through conf_file (bytes), conf_text (quotes and includes) and conf_tree (libconfig,
 * and the checks). Of the rules that match a path, every one counts, and the later one wins. */
#include "common/config/conf.h"

#include "common/config/conf_file.h"
#include "common/config/conf_text.h"
#include "common/config/conf_tree.h"
#include "common/config/spelling.h"
#include "common/config/variables.h"

#include <errno.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#define DEFAULT_FILE "/etc/spillway/spillway.conf"

/* Frees `source`. If that is NULL, `error` says why. */
static struct conf *load(const char *name, char *source, bool may_include,
                         enum strictness strictness, struct error *error)
{
    char *text = source ? conf_text_prepare(name, source, may_include, error) : NULL;
    struct conf *conf = calloc(1, sizeof *conf);
    if (conf) {
        config_init(&conf->tree);
        settings_defaults(&conf->top_level);
    } else {
        error_system(error, "%s", name);
    }
    bool failed = !conf || !text || conf_tree_read(conf, text, strictness == STRICT, error) < 0;
    free(source);
    free(text);
    if (failed && strictness == STRICT) {
        conf_free(conf);
        return NULL;
    }
    if (failed)
        say_once(SAY_WARN, "ignoring the whole configuration: %s", error->text);
    return conf;
}

struct conf *conf_load(enum strictness strictness, struct error *error)
{
    variables_warn_of_unknown(strictness == LENIENT_FILE);
    const char *named = getenv("SPILLWAY_CONFIG"), *path = named && *named ? named : DEFAULT_FILE;
    char *source = conf_file_read(path, error);
    if (!source && path != named && error->code == ENOENT)
        source = conf_file_decode(path, "", 0, error);
    return load(path, source, true, strictness, error);
}

struct conf *conf_parse(const char *name, const char *text, size_t size, enum strictness strictness,
                        struct error *error)
{
    return load(name, conf_file_decode(name, text, size, error), false, strictness, error);
}

void conf_free(struct conf *conf)
{
    if (!conf)
        return;
    config_destroy(&conf->tree);
    free(conf->rules);
    free(conf);
}

/* A wildcard matches slashes too, and a pattern that matches a directory covers all below it. */
static bool rule_matches(const struct conf_rule *rule, const char *path)
{
    const char *pattern;
    for (int i = 0; path && (pattern = conf_tree_pattern(rule->patterns, i)); i++) {
        char bare[PATH_MAX];
        if (!spelling_trim(bare, sizeof bare, pattern))
            continue;
        for (size_t length = strlen(bare); length > 0 && bare[length - 1] == '/'; length--)
            bare[length - 1] = '\0';
        if (fnmatch(bare, path, FNM_LEADING_DIR) == 0)
            return true;
    }
    return false;
}

bool conf_has_rules(const struct conf *conf)
{
    return conf && conf->rule_count > 0;
}

int conf_resolve(const struct conf *conf, const char *path, enum strictness strictness,
                 struct settings *settings, struct error *error)
{
    if (conf)
        *settings = conf->top_level;
    else
        settings_defaults(settings);
    for (int i = 0; conf && i < conf->rule_count; i++) {
        const struct conf_rule *rule = &conf->rules[i];
        if (!rule_matches(rule, path))
            continue;
        for (int setting = 0; setting < SETTING_COUNT; setting++) {
            const char *value = rule->values[setting];
            if (value && settings_set(settings, setting, value, FROM_RULE, error) < 0)
                return -1;
        }
    }
    return settings_read_environment(settings, strictness, error);
}

void conf_each_hint(const struct conf *conf, const char *path,
                    void (*visit)(void *context, const char *hint, const char *value),
                    void *context)
{
    for (int i = 0; conf && i < conf->rule_count; i++) {
        const struct conf_rule *rule = &conf->rules[i];
        if (!rule->hints || !rule_matches(rule, path))
            continue;
        const config_setting_t *item;
        for (unsigned j = 0; (item = config_setting_get_elem(rule->hints, j)); j++) {
            if (setting_by_hint(config_setting_name(item)) < 0)
                visit(context, config_setting_name(item), config_setting_get_string(item));
        }
    }
}

int conf_settings(enum strictness strictness, struct settings *settings, struct error *error)
{
    struct conf *conf = conf_load(strictness, error);
    if (!conf && strictness == STRICT)
        return -1;
    int result = conf_resolve(conf, NULL, strictness, settings, error);
    conf_free(conf);
    return result;
}
