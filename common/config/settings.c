#include "common/config/settings.h"

#include "common/base/text.h"
#include "common/config/quantity.h"
#include "common/config/spelling.h"

#include <errno.h>
#include <glob.h>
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

/* Copies one word of the choices, which are "first, second, ...". False past the last one. */
static bool nth_choice(const char *choices, unsigned index, char *word, size_t size)
{
    for (; index > 0 && *choices; index--) {
        choices += strcspn(choices, ",");
        choices += strspn(choices, ", ");
    }
    return text_format(word, size, "%.*s", (int)strcspn(choices, ","), choices) && *word;
}

/* A word may have its key in front, as in E10's "flush_onclose". */
static bool parse_word(const struct setting_info *info, const char *text, unsigned *field)
{
    char word[32], long_form[64];
    for (unsigned i = 0; nth_choice(info->choices, i, word, sizeof word); i++) {
        text_format(long_form, sizeof long_form, "%s_%s", info->key, word);
        if (spelling_same(text, word) || spelling_same(text, long_form)) {
            *field = i;
            return true;
        }
    }
    return false;
}

/* No shell expands the ~ or ~USER in a hint, or in --spool=~/x. False if there is no such home. */
static bool expand_home(char text[PATH_MAX])
{
    char path[PATH_MAX];
    const char *rest = strchrnul(text, '/');
    glob_t home = {0};
    text_format(path, sizeof path, "%.*s", (int)(rest - text), text);
    bool found = glob(path, GLOB_TILDE_CHECK, NULL, &home) == 0 && *home.gl_pathv[0] == '/' &&
                 text_format(path, sizeof path, "%s%s", home.gl_pathv[0], rest);
    globfree(&home);
    return found && text_copy(text, PATH_MAX, path);
}

static bool parse(const struct setting_info *info, const char *text, void *field)
{
    int64_t number = -1, share;
    switch (info->kind) {
    case KIND_SWITCH:
        return parse_switch(text, field);
    case KIND_WORD:
        return parse_word(info, text, field);
    case KIND_PATH:
        /* The service's lock file holds the spool's name as one line. */
        return *text && !strpbrk(text, "\r\n") && text_copy(field, PATH_MAX, text);
    case KIND_AMOUNT:
        share = quantity_parse(QUANTITY_SHARE, text);
        number = quantity_parse(QUANTITY_SIZE, text);
        if (MAX(share, number) < info->least || share > 100 * BILLION)
            return false;
        *(struct amount *)field =
            (struct amount){MAX(number, 0), (double)MAX(share, 0) / (double)BILLION, share >= 0};
        return true;
    case KIND_COUNT:
        number = quantity_parse(QUANTITY_COUNT, text);
        break;
    case KIND_SIZE:
        number = quantity_parse(QUANTITY_SIZE, text);
        break;
    case KIND_RATE:
        number = spelling_same(text, "none") || spelling_same(text, "unlimited")
                     ? 0
                     : quantity_parse(QUANTITY_RATE, text);
        break;
    case KIND_DURATION:
        number = quantity_parse(QUANTITY_DURATION, text);
    }
    if (number < info->least || number > info->most)
        return false;
    if (info->kind == KIND_COUNT)
        *(int *)field = (int)number;
    else
        *(int64_t *)field = number;
    return true;
}

/* A key that is set itself wins, wherever that is. */
static void follow_overlap(struct settings *settings)
{
    if (settings->origin[SETTING_CLOSE] == FROM_DEFAULT)
        settings->close = settings->overlap ? CLOSE_FINALIZE : CLOSE_WAIT;
    if (settings->origin[SETTING_SYNC] == FROM_DEFAULT)
        settings->sync = settings->overlap ? SYNC_LOCAL : SYNC_GLOBAL;
    if (settings->origin[SETTING_RENAME] == FROM_DEFAULT)
        settings->rename = settings->overlap ? RENAME_DEFER : RENAME_WAIT;
}

/* Shorter pieces cost more in leases and proofs than on the link, and a close would wait for that.
 */
static void follow_close(struct settings *settings)
{
    if (settings->origin[SETTING_LEASE_SIZE] == FROM_DEFAULT)
        settings->lease_size = settings->close == CLOSE_WAIT ? 512 * KIB : 64 * KIB;
}

int settings_set(struct settings *settings, enum setting setting, const char *value,
                 enum origin origin, struct error *error)
{
    const struct setting_info *info = setting_info(setting);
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
    /* The processes that read the file have different working directories and homes. */
    if (info->kind == KIND_PATH && origin <= FROM_RULE && text[0] != '/')
        return error_set(error, EINVAL, "bad value \"%.200s\" for %s; valid: an absolute path",
                         text, info->key);
    if (info->kind == KIND_PATH && text[0] == '~' && !expand_home(text))
        return error_set(error, EINVAL, "no home directory is known for the %s \"%.200s\"",
                         info->key, text);
    if (!parse(info, text, (char *)settings + info->offset))
        return error_set(error, EINVAL, "bad value \"%.200s\" for %s; valid: %s", text, info->key,
                         info->choices);
    settings->origin[setting] = origin;
    if (setting == SETTING_OVERLAP)
        follow_overlap(settings);
    if (setting == SETTING_OVERLAP || setting == SETTING_CLOSE)
        follow_close(settings);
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
    const struct setting_info *info = setting_info(setting);
    const void *field = (const char *)settings + info->offset;
    const struct amount *amount;
    switch (info->kind) {
    case KIND_SWITCH:
        text_copy(text, size, *(const bool *)field ? "enable" : "disable");
        break;
    case KIND_WORD:
        nth_choice(info->choices, *(const unsigned *)field, text, size);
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
            quantity_format(QUANTITY_SHARE, (int64_t)(amount->percent * (double)BILLION + 0.5),
                            text, size);
        else
            quantity_format(QUANTITY_SIZE, amount->bytes, text, size);
        break;
    case KIND_SIZE:
        quantity_format(QUANTITY_SIZE, *(const int64_t *)field, text, size);
        break;
    case KIND_RATE:
        if (*(const int64_t *)field == 0)
            text_copy(text, size, "none");
        else
            quantity_format(QUANTITY_RATE, *(const int64_t *)field, text, size);
        break;
    case KIND_DURATION:
        quantity_format(QUANTITY_DURATION, *(const int64_t *)field, text, size);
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
