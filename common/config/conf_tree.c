/* Reads a configuration and checks all of it, so that applying it later cannot fail. */
#include "common/config/conf_tree.h"
#include "common/config/conf_text.h"
#include "common/config/setting_table.h"
#include "common/config/spelling.h"

#include <errno.h>
#include <locale.h>
#include <stdlib.h>
#include <string.h>

#define DEFAULT_FILE "/etc/spillway/spillway.conf"

/* The smallest limits among the MPIs, which abort the job on a longer hint. */
enum { LONGEST_HINT = 35, LONGEST_HINT_VALUE = 255 };

struct reader {
    struct conf *site;
    struct site_text text;
    enum strictness strictness;
    struct error fault;
};

/* Deals with reader->fault, found at `where`. Returns -1 if reading must stop. */
static int refuse(struct reader *reader, const config_setting_t *where)
{
    site_text_blame(&reader->text, (int)config_setting_source_line(where), &reader->fault);
    if (reader->strictness == STRICT)
        return -1;
    say_once(SAY_WARN, "ignoring %s", reader->fault.text);
    return 0;
}

static int refuse_as(struct reader *reader, const config_setting_t *where, const char *fault)
{
    error_set(&reader->fault, EINVAL, "%s", fault);
    return refuse(reader, where);
}

static bool is_named(const config_setting_t *item, const char *name)
{
    return spelling_same(config_setting_name(item), name);
}

static int find_key(const char *key, bool in_rule, struct error *fault)
{
    int setting = setting_by_key(key, fault);
    if (setting >= 0 || setting_by_hint(key) >= 0)
        return setting;
    const char *keys[SETTING_COUNT + 2];
    size_t count = 0;
    keys[count++] = in_rule ? "path" : "rules";
    for (int i = 0; i < SETTING_COUNT; i++) {
        if (!in_rule || setting_info(i)->scope == SCOPE_FILE)
            keys[count++] = setting_info(i)->key;
    }
    if (in_rule)
        keys[count++] = "hints";
    return setting_unknown_key(key, keys, count, fault);
}

/* Reads one value into `rule`, or with no rule into the top level. */
static int read_value(struct reader *reader, const config_setting_t *item, int setting,
                      struct site_rule *rule)
{
    const struct setting_info *info = setting_info(setting);
    const char *value = config_setting_get_string(item);
    struct settings trial = {0}, *into = rule ? &trial : &reader->site->top_level;
    if (!value) {
        error_set(&reader->fault, EINVAL, "%s takes one value; valid: %s", info->key,
                  info->choices);
    } else if (rule ? rule->values[setting] != NULL : into->origin[setting] == FROM_FILE) {
        error_set(&reader->fault, EINVAL, "%s is set twice", info->key);
    } else if (settings_set(into, setting, value, rule ? FROM_RULE : FROM_FILE, &reader->fault) ==
               0) {
        if (rule)
            rule->values[setting] = value;
        return 0;
    }
    return refuse(reader, item);
}

static int read_key(struct reader *reader, const config_setting_t *item, struct site_rule *rule)
{
    int setting = find_key(config_setting_name(item), rule != NULL, &reader->fault);
    return setting < 0 ? refuse(reader, item) : read_value(reader, item, setting, rule);
}

/* Leaves in the group only the hints that are fit to hand to MPI. */
static int read_hints(struct reader *reader, config_setting_t *hints, struct site_rule *rule)
{
    if (!config_setting_is_group(hints) || rule->hints)
        return refuse_as(reader, hints, "a rule takes one group: hints = { NAME = \"VALUE\"; };");
    rule->hints = hints;
    const config_setting_t *item;
    for (unsigned i = 0; (item = config_setting_get_elem(hints, i));) {
        const char *name = config_setting_name(item), *value = config_setting_get_string(item);
        int setting = setting_by_hint(name);
        if (setting >= 0) {
            if (read_value(reader, item, setting, rule) < 0)
                return -1;
        } else if (!value || !*value || strlen(value) > LONGEST_HINT_VALUE ||
                   strlen(name) > LONGEST_HINT) {
            error_set(&reader->fault, EINVAL,
                      "bad hint %.64s; valid: a name of up to %d bytes and one value of 1 to %d",
                      name, LONGEST_HINT, LONGEST_HINT_VALUE);
            if (refuse(reader, item) < 0)
                return -1;
            config_setting_remove_elem(hints, i);
            continue;
        }
        i++;
    }
    return 0;
}

static int read_patterns(struct reader *reader, const config_setting_t *item,
                         struct site_rule *rule)
{
    int count = config_setting_is_aggregate(item) ? config_setting_length(item) : 1;
    if (rule->patterns)
        return refuse_as(reader, item, "path is set twice");
    for (int i = 0; i < MAX(count, 1); i++) {
        const char *pattern = site_pattern(item, i);
        if (!pattern || (pattern[0] != '/' && pattern[0] != '*') || strlen(pattern) >= PATH_MAX) {
            error_set(
                &reader->fault, EINVAL,
                "bad path \"%.200s\"; valid: a pattern that starts with / or *, or a list of them",
                pattern ? pattern : "");
            return refuse(reader, item);
        }
    }
    rule->patterns = item;
    return 0;
}

static int read_rule(struct reader *reader, const config_setting_t *group)
{
    if (!config_setting_is_group(group))
        return refuse_as(reader, group, "a rule is a group: { path = \"/scratch\"; ... }");
    struct site_rule rule = {0};
    bool names_path = false;
    config_setting_t *item;
    for (unsigned i = 0; (item = config_setting_get_elem(group, i)); i++) {
        names_path |= is_named(item, "path");
        int result = is_named(item, "path")    ? read_patterns(reader, item, &rule)
                     : is_named(item, "hints") ? read_hints(reader, item, &rule)
                                               : read_key(reader, item, &rule);
        if (result < 0)
            return -1;
    }
    if (!names_path)
        return refuse_as(reader, group, "this rule has no path");
    if (rule.patterns)
        reader->site->rules[reader->site->rule_count++] = rule;
    return 0;
}

static int read_rules(struct reader *reader, const config_setting_t *list)
{
    if (!config_setting_is_list(list) || reader->site->rules)
        return refuse_as(reader, list, "rules is one list: rules = ( { path = ...; }, { ... } );");
    unsigned count = (unsigned)config_setting_length(list);
    reader->site->rules = calloc(count + 1, sizeof *reader->site->rules);
    if (!reader->site->rules)
        return refuse_as(reader, list, "out of memory");
    for (unsigned i = 0; i < count; i++) {
        if (read_rule(reader, config_setting_get_elem(list, i)) < 0)
            return -1;
    }
    return 0;
}

static int read_tree(struct reader *reader)
{
    config_t *tree = &reader->site->tree;
    locale_t callers = uselocale((locale_t)0); /* libconfig resets the thread's locale */
    bool parsed = config_read_string(tree, reader->text.text);
    uselocale(callers);
    if (!parsed) {
        const char *cause = config_error_text(tree) ? config_error_text(tree) : "syntax error";
        error_set(
            &reader->fault, EINVAL, "%s; %s", cause,
            strstr(cause, "duplicate")
                ? "set each key once"
                : "expected KEY = \"VALUE\"; with brackets in pairs and commas between rules");
        return site_text_blame(&reader->text, config_error_line(tree), &reader->fault);
    }
    const config_setting_t *item;
    for (unsigned i = 0; (item = config_setting_get_elem(config_root_setting(tree), i)); i++) {
        if ((is_named(item, "rules") ? read_rules(reader, item) : read_key(reader, item, NULL)) < 0)
            return -1;
    }
    return 0;
}

/* Ends a load whose text was prepared with the result `prepared`. */
static struct conf *finish(struct reader *reader, int prepared, struct error *error)
{
    struct conf *site = reader->site = calloc(1, sizeof *site);
    if (site) {
        config_init(&site->tree);
        settings_defaults(&site->top_level);
    } else {
        prepared = error_system(&reader->fault, "cannot read the configuration");
    }
    bool failed = prepared < 0 || (reader->text.text && read_tree(reader) < 0);
    site_text_free(&reader->text);
    if (failed && reader->strictness == STRICT) {
        *error = reader->fault;
        conf_free(site);
        return NULL;
    }
    if (failed)
        say_once(SAY_WARN, "ignoring the whole configuration: %s", reader->fault.text);
    return site;
}

struct conf *conf_load(enum strictness strictness, struct error *error)
{
    struct reader reader = {.strictness = strictness};
    const char *named = getenv("SPILLWAY_CONFIG");
    bool is_default = !named || !*named;
    int prepared =
        site_text_from_file(&reader.text, is_default ? DEFAULT_FILE : named, &reader.fault);
    if (prepared < 0 && is_default && reader.fault.code == ENOENT)
        prepared = 0;
    return finish(&reader, prepared, error);
}

struct conf *conf_parse(const char *name, const char *text, size_t size, enum strictness strictness,
                        struct error *error)
{
    struct reader reader = {.strictness = strictness};
    int prepared = site_text_from_memory(&reader.text, name, text, size, &reader.fault);
    return finish(&reader, prepared, error);
}

void conf_free(struct conf *site)
{
    if (!site)
        return;
    config_destroy(&site->tree);
    free(site->rules);
    free(site);
}
