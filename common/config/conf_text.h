/* A configuration as people write it, made into text that libconfig reads safely. */
#pragma once

#include "common/base/error.h"

/* Prepares `source`, which conf_file made of the file `name`. The caller frees the result. */
char *conf_text_prepare(const char *name, const char *source, bool may_include,
                        struct error *error);
/* Puts "FILE:LINE" for a line of the prepared text in front of the message. Returns -1. */
int conf_text_blame(const char *text, int line, struct error *error);
