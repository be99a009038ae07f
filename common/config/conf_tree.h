/* A configuration, parsed and checked: every value in it is valid, so applying it cannot fail. */
#pragma once

#include "common/config/settings.h"

#include <libconfig.h>

/* Its members point into the libconfig tree. */
struct conf_rule {
    const config_setting_t *patterns;  /* a string, or a list of them */
    const config_setting_t *hints;     /* a group, or NULL */
    const char *values[SETTING_COUNT]; /* NULL where the rule is silent */
};

struct conf {
    config_t tree;
    struct settings top_level;
    struct conf_rule *rules;
    int rule_count;
};

/* Adds what conf_text prepared to an empty `conf`. Unless strict, it fails only on bad syntax, and
 * warns of each other mistake and leaves it out. */
int conf_tree_read(struct conf *conf, const char *text, bool strict, struct error *error);
/* The pattern at `index`, or NULL past the last one or if it is no string. */
const char *conf_tree_pattern(const config_setting_t *patterns, int index);
