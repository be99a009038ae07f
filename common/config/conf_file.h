/* One configuration file's bytes, as UTF-8 with Unix line ends. The caller frees the result. */
#pragma once

#include "common/base/error.h"

enum { CONF_MAX_BYTES = 256 * 1024 };

/* Takes UTF-8 with or without a BOM, and UTF-16 with one. Refuses other text with NUL bytes. */
char *conf_file_decode(const char *name, const char *bytes, size_t size, struct error *error);
/* Reads only regular files and /dev/null, so that it neither blocks nor reads for ever. */
char *conf_file_read(const char *path, struct error *error);
