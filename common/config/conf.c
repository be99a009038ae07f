/* Applies a configuration to a path. Every rule that matches counts, and the later one wins. */
#include "common/config/conf.h"

#include "common/config/conf_tree.h"
#include "common/config/spelling.h"

#include <fnmatch.h>
#include <string.h>

/* A wildcard matches slashes too, and a pattern that matches a directory covers all below it. */
static bool pattern_matches(const char *pattern, const char *path)
{
    char bare[PATH_MAX];
    if (!spelling_trim(bare, sizeof bare, pattern))
        return false;
    for (size_t length = strlen(bare); length > 0 && bare[length - 1] == '/'; length--)
        bare[length - 1] = '\0';
    return fnmatch(bare, path, FNM_LEADING_DIR) == 0;
}

static bool rule_matches(const struct site_rule *rule, const char *path)
{
    const char *pattern;
    for (int i = 0; path && (pattern = site_pattern(rule->patterns, i)); i++) {
        if (pattern_matches(pattern, path))
            return true;
    }
    return false;
}

bool conf_has_rules(const struct conf *site)
{
    return site && site->rule_count > 0;
}

int conf_resolve(const struct conf *site, const char *path, enum strictness strictness,
                 struct settings *settings, struct error *error)
{
    if (site)
        *settings = site->top_level;
    else
        settings_defaults(settings);
    for (int i = 0; site && i < site->rule_count; i++) {
        const struct site_rule *rule = &site->rules[i];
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

void conf_each_hint(const struct conf *site, const char *path,
                    void (*visit)(void *context, const char *hint, const char *value),
                    void *context)
{
    for (int i = 0; site && i < site->rule_count; i++) {
        const struct site_rule *rule = &site->rules[i];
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
    struct conf *site = conf_load(strictness, error);
    if (!site && strictness == STRICT)
        return -1;
    int result = conf_resolve(site, NULL, strictness, settings, error);
    conf_free(site);
    return result;
}
