/* What was found of a named file, for people and as `status --json FILE` prints it. */
#pragma once

#include "daemon/cli/named_file.h"

#include <jansson.h>

/* A headline, and a line for each node that is not done. */
void show_finding(const struct finding *finding, FILE *to, const char *prefix);
json_t *show_finding_as_json(const struct finding *finding);
