/* Values: from text into struct settings and back, as the table describes them. */
#include "common/config/settings.h"

#include "common/base/text.h"
#include "common/config/quantity.h"
#include "common/config/setting_table.h"
#include "common/config/spelling.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

_Static_assert(sizeof(enum flush_mode) == sizeof(unsigned), "words are stored as unsigned");

static bool parse_switch(const char *text, bool *field)
{
    static const char *const words[] = {"disable", "enable", "false",    "true",
                                        "no",      "yes",    "off",      "on",
                                        "0",       "1",      "disabled", "enabled"};
    for (size_t i = 0; i < COUNT_OF(words); i++) {
        if (spelling_same(text, words[i])) {
            *field = i % 2;
            return true;
        }
    }
    return false;
}

/* A word may have its key in front, as in E10's "flush_onclose". */
static bool parse_word(const struct setting_row *row, const char *text, unsigned *field)
{
    for (unsigned i = 0; row->words[i]; i++) {
        char long_form[64];
        text_format(long_form, sizeof long_form, "%s_%s", row->info.key, row->words[i]);
        if (spelling_same(text, row->words[i]) || spelling_same(text, long_form)) {
            *field = i;
            return true;
        }
    }
    return false;
}

/* The service's lock file holds the spool's name as one line. */
static bool parse_path(const char *text, char field[PATH_MAX])
{
    return *text && !strpbrk(text, "\r\n") && text_copy(field, PATH_MAX, text);
}

static bool parse_amount(const struct setting_row *row, const char *text, struct amount *field)
{
    struct amount amount = {0};
    amount.is_share = quantity_parse_percent(text, &amount.percent);
    if (!amount.is_share && !quantity_parse_size(text, &amount.bytes))
        return false;
    if (amount.percent == 0 && amount.bytes < row->least)
        return false;
    *field = amount;
    return true;
}

static bool parse_rate(const char *text, int64_t *field)
{
    bool no_limit = spelling_same(text, "none") || spelling_same(text, "unlimited");
    return quantity_parse_rate(no_limit ? "0" : text, field);
}

static bool parse(const struct setting_row *row, const char *text, void *field)
{
    int64_t number;
    switch (row->kind) {
    case KIND_SWITCH:
        return parse_switch(text, field);
    case KIND_WORD:
        return parse_word(row, text, field);
    case KIND_PATH:
        return parse_path(text, field);
    case KIND_AMOUNT:
        return parse_amount(row, text, field);
    case KIND_RATE:
        return parse_rate(text, field);
    case KIND_COUNT:
        if (!quantity_parse_count(text, &number) || number < row->least || number > row->most)
            return false;
        *(int *)field = (int)number;
        return true;
    case KIND_DURATION:
        if (!quantity_parse_duration(text, &number) || number < row->least || number > row->most)
            return false;
        *(int64_t *)field = number;
        return true;
    }
    return false;
}

int settings_set(struct settings *settings, enum setting setting, const char *value,
                 enum origin origin, struct error *error)
{
    const struct setting_row *row = setting_row(setting);
    const struct setting_info *info = &row->info;
    if (info->scope == SCOPE_SITE && origin > FROM_FILE)
        return error_set(error, EPERM, "%s can be set only at the top level of the site's file",
                         info->key);
    if (info->scope == SCOPE_PROCESS && origin == FROM_RULE)
        return error_set(error, EINVAL, "%s cannot differ by path; set it at the top level",
                         info->key);
    if (setting == SETTING_SPOOL && origin > FROM_RULE && !settings->user_spools) {
        say_once(SAY_WARN, "the job's own spool is ignored: this site has user_spools = disable");
        return 0;
    }

    char text[PATH_MAX];
    if (!spelling_trim(text, sizeof text, value))
        return error_set(error, EINVAL, "the value of %s is too long", info->key);
    /* The processes that read the file have different working directories. */
    if (row->kind == KIND_PATH && origin <= FROM_RULE && text[0] != '/')
        return error_set(error, EINVAL, "bad value \"%.200s\" for %s; valid: an absolute path",
                         text, info->key);
    if (!parse(row, text, (char *)settings + row->offset))
        return error_set(error, EINVAL, "bad value \"%.200s\" for %s; valid: %s", text, info->key,
                         info->choices);
    settings->origin[setting] = origin;
    return 0;
}

void settings_defaults(struct settings *settings)
{
    memset(settings, 0, sizeof *settings);
    struct error unused; /* a unit test shows that every default parses */
    for (int i = 0; i < SETTING_COUNT; i++)
        settings_set(settings, i, setting_info(i)->initial, FROM_DEFAULT, &unused);
}

void settings_format(const struct settings *settings, enum setting setting, char *text, size_t size)
{
    const struct setting_row *row = setting_row(setting);
    const void *field = (const char *)settings + row->offset;
    const struct amount *amount;
    switch (row->kind) {
    case KIND_SWITCH:
        text_copy(text, size, *(const bool *)field ? "enable" : "disable");
        break;
    case KIND_WORD:
        text_copy(text, size, row->words[*(const unsigned *)field]);
        break;
    case KIND_PATH:
        text_copy(text, size, field);
        break;
    case KIND_COUNT:
        text_format(text, size, "%d", *(const int *)field);
        break;
    case KIND_AMOUNT:
        amount = field;
        if (amount->is_share)
            quantity_format_percent(amount->percent, text, size);
        else
            quantity_format_size(amount->bytes, text, size);
        break;
    case KIND_RATE:
        if (*(const int64_t *)field == 0)
            text_copy(text, size, "none");
        else
            quantity_format_size(*(const int64_t *)field, text, size);
        break;
    case KIND_DURATION:
        quantity_format_duration(*(const int64_t *)field, text, size);
        break;
    }
}

int settings_read_environment(struct settings *settings, enum strictness strictness,
                              struct error *error)
{
    for (int i = 0; i < SETTING_COUNT; i++) {
        const char *variable = setting_info(i)->variable, *value = getenv(variable);
        struct error fault;
        if (!value || !*value || settings_set(settings, i, value, FROM_ENVIRONMENT, &fault) == 0)
            continue;
        if (strictness != LENIENT)
            return error_set(error, fault.code, "%s: %s", variable, fault.text);
        say_once(SAY_WARN, "ignoring %s: %s", variable, fault.text);
    }
    return 0;
}

void settings_read_hint(struct settings *settings, const char *hint, const char *value)
{
    int setting = setting_by_hint(hint);
    struct error fault;
    if (setting >= 0 && settings_set(settings, setting, value, FROM_HINT, &fault) < 0)
        say_once(SAY_WARN, "ignoring the hint %s: %s", hint, fault.text);
}

int64_t amount_of(struct amount amount, int64_t whole)
{
    if (!amount.is_share)
        return amount.bytes;
    return amount.percent >= 100 ? whole : (int64_t)((double)whole * amount.percent / 100);
}
