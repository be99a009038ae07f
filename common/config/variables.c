#include "common/config/variables.h"

#include "common/base/text.h"
#include "common/config/setting_table.h"
#include "common/config/spelling.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define PREFIX "SPILLWAY_"

/* Ours that are no settings. */
static const char *const others[] = {"CONFIG", "REPORT", "SUMMARY", "ABORT_ON_BUG", "WARNED"};
/* What environment modules set for any package. */
static const char of_modules[] = " ROOT HOME DIR BASE PREFIX PATH VERSION BIN LIB INC ";

void variables_warn_of_unknown(bool tell_children)
{
    const char *known[SETTING_COUNT + COUNT_OF(others)], *inherited = getenv(PREFIX "WARNED");
    for (size_t i = 0; i < COUNT_OF(known); i++)
        known[i] = i < SETTING_COUNT ? setting_info(i)->variable + strlen(PREFIX)
                                     : others[i - SETTING_COUNT];
    char warned[1024], name[64], word[sizeof name + 2];
    text_copy(warned, sizeof warned, inherited ? inherited : "");
    for (char **at = environ; at && *at; at++) {
        const char *value = strchr(*at, '=');
        if (strncmp(*at, PREFIX, strlen(PREFIX)) != 0 || !value || !value[1])
            continue;
        const char *start = *at + strlen(PREFIX);
        text_format(name, sizeof name, "%.*s", (int)(value - start), start);
        text_format(word, sizeof word, " %s ", name);
        const char *nearest = spelling_nearest(name, known, COUNT_OF(known));
        if ((nearest && !strcmp(nearest, name)) || strstr(of_modules, word) || strstr(warned, word))
            continue;
        say_once(SAY_WARN, "ignoring the unknown variable " PREFIX "%s; %s%s%s", name,
                 nearest ? "did you mean " PREFIX : "see spillway.conf(5)", nearest ? nearest : "",
                 nearest ? "?" : "");
        text_copy(warned + strlen(warned), sizeof warned - strlen(warned), word);
    }
    if (tell_children && *warned)
        (void)setenv(PREFIX "WARNED", warned, 1); /* without it, the warning comes twice */
}
