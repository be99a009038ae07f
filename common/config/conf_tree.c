#include "common/config/conf_tree.h"

#include "common/config/conf_text.h"
#include "common/config/spelling.h"

#include <errno.h>
#include <locale.h>
#include <stdlib.h>
#include <string.h>

/* The smallest limits among the MPIs, which abort the job on a longer hint. */
enum { LONGEST_HINT = 35, LONGEST_HINT_VALUE = 255 };

struct reader {
    struct conf *conf;
    struct conf_rule *rule; /* the one being read, or NULL at the top level */
    bool names_path;        /* it has a path, if only a bad one */
    const char *text;
    bool strict, blamed;
    struct error *error;
};

/* Calls `read` for each member. One that fails ends a strict reading, and else leaves the tree. */
static int read_each(struct reader *reader, config_setting_t *parent,
                     int (*read)(struct reader *, config_setting_t *))
{
    config_setting_t *item;
    for (unsigned i = 0; (item = config_setting_get_elem(parent, i));) {
        if (read(reader, item) == 0) {
            i++;
            continue;
        }
        if (!reader->blamed)
            conf_text_blame(reader->text, (int)config_setting_source_line(item), reader->error);
        if ((reader->blamed = reader->strict))
            return -1;
        say_once(SAY_WARN, "ignoring %s", reader->error->text);
        config_setting_remove_elem(parent, i);
    }
    return 0;
}

static int read_value(struct reader *reader, const config_setting_t *item, int setting)
{
    if (setting < 0)
        return -1;
    const struct setting_info *info = setting_info(setting);
    const char *value = config_setting_get_string(item);
    struct conf_rule *rule = reader->rule;
    struct settings trial = {0}, *into = rule ? &trial : &reader->conf->top_level;
    if (!value)
        return error_set(reader->error, EINVAL, "%s takes one value; valid: %s", info->key,
                         info->choices);
    if (rule ? rule->values[setting] != NULL : into->origin[setting] == FROM_FILE)
        return error_set(reader->error, EINVAL, "%s is set twice", info->key);
    if (settings_set(into, setting, value, rule ? FROM_RULE : FROM_FILE, reader->error) < 0)
        return -1;
    if (rule)
        rule->values[setting] = value;
    return 0;
}

static int read_hint(struct reader *reader, config_setting_t *item)
{
    const char *name = config_setting_name(item), *value = config_setting_get_string(item);
    if (setting_by_hint(name) >= 0)
        return read_value(reader, item, setting_by_hint(name));
    if (value && *value && strlen(value) <= LONGEST_HINT_VALUE && strlen(name) <= LONGEST_HINT)
        return 0;
    return error_set(reader->error, EINVAL,
                     "bad hint %.64s; valid: a name of up to %d bytes and one value of 1 to %d",
                     name, LONGEST_HINT, LONGEST_HINT_VALUE);
}

const char *conf_tree_pattern(const config_setting_t *patterns, int index)
{
    if (config_setting_is_aggregate(patterns))
        return config_setting_get_string_elem(patterns, index);
    return index == 0 ? config_setting_get_string(patterns) : NULL;
}

static int read_patterns(struct reader *reader, const config_setting_t *item)
{
    reader->names_path = true;
    if (reader->rule->patterns)
        return error_set(reader->error, EINVAL, "path is set twice");
    for (int i = 0; i < MAX(config_setting_length(item), 1); i++) {
        const char *pattern = conf_tree_pattern(item, i);
        if (!pattern || (*pattern != '/' && *pattern != '*') || strlen(pattern) >= PATH_MAX)
            return error_set(
                reader->error, EINVAL,
                "bad path \"%.200s\"; valid: a pattern that starts with / or *, or a list of them",
                pattern ? pattern : "");
    }
    reader->rule->patterns = item;
    return 0;
}

static int read_in_rule(struct reader *reader, config_setting_t *item)
{
    const char *key = config_setting_name(item);
    if (spelling_same(key, "path"))
        return read_patterns(reader, item);
    if (!spelling_same(key, "hints"))
        return read_value(reader, item, setting_by_key_in(KEYS_OF_RULE, key, reader->error));
    if (!config_setting_is_group(item) || reader->rule->hints)
        return error_set(reader->error, EINVAL,
                         "a rule takes one group: hints = { NAME = \"VALUE\"; };");
    reader->rule->hints = item;
    return read_each(reader, item, read_hint);
}

static int read_rule(struct reader *reader, config_setting_t *group)
{
    if (!config_setting_is_group(group))
        return error_set(reader->error, EINVAL, "a rule is a group: { path = \"/scratch\"; ... }");
    struct conf_rule *rule = &reader->conf->rules[reader->conf->rule_count];
    *rule = (struct conf_rule){0};
    reader->rule = rule;
    reader->names_path = false;
    if (read_each(reader, group, read_in_rule) < 0)
        return -1;
    reader->conf->rule_count += rule->patterns != NULL;
    return reader->names_path ? 0 : error_set(reader->error, EINVAL, "this rule has no path");
}

static int read_at_top(struct reader *reader, config_setting_t *item)
{
    struct conf *conf = reader->conf;
    const char *key = config_setting_name(item);
    reader->rule = NULL;
    if (!spelling_same(key, "rules"))
        return read_value(reader, item, setting_by_key_in(KEYS_OF_FILE, key, reader->error));
    if (!config_setting_is_list(item) || conf->rules)
        return error_set(reader->error, EINVAL,
                         "rules is one list: rules = ( { path = ...; }, { ... } );");
    if (!(conf->rules = calloc((size_t)config_setting_length(item) + 1, sizeof *conf->rules)))
        return error_set(reader->error, ENOMEM, "out of memory");
    return read_each(reader, item, read_rule);
}

int conf_tree_read(struct conf *conf, const char *text, bool strict, struct error *error)
{
    struct reader reader = {conf, .text = text, .strict = strict, .error = error};
    locale_t callers = uselocale((locale_t)0); /* libconfig resets the thread's locale */
    bool parsed = config_read_string(&conf->tree, text);
    uselocale(callers);
    if (parsed)
        return read_each(&reader, config_root_setting(&conf->tree), read_at_top);
    const char *cause = config_error_text(&conf->tree);
    error_set(error, EINVAL, "%s; %s", cause ? cause : "syntax error",
              cause && strstr(cause, "duplicate")
                  ? "set each key once"
                  : "expected KEY = \"VALUE\"; with brackets in pairs and commas between rules");
    return conf_text_blame(text, config_error_line(&conf->tree), error);
}
