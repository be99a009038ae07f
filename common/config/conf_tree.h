/* What site_read.c makes of a configuration, and site.c applies. Every value in it is valid. */
#pragma once

#include "common/config/conf.h"

#include <libconfig.h>

/* The strings belong to the site's `tree`. */
struct site_rule {
    const config_setting_t *patterns;  /* a string, or a list of them */
    const config_setting_t *hints;     /* a group, or NULL */
    const char *values[SETTING_COUNT]; /* NULL where the rule is silent */
};

struct conf {
    config_t tree;
    struct settings top_level;
    struct site_rule *rules;
    int rule_count;
};

/* The pattern at `index`, or NULL past the last one or if it is no string. */
static inline const char *site_pattern(const config_setting_t *patterns, int index)
{
    if (config_setting_is_aggregate(patterns))
        return config_setting_get_string_elem(patterns, index);
    return index == 0 ? config_setting_get_string(patterns) : NULL;
}
