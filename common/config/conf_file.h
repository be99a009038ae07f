/* One configuration file's bytes, as a C string with Unix line ends. The caller frees it. */
#pragma once

#include "common/base/error.h"

/* Takes UTF-8 with or without a BOM, and UTF-16 with one. Refuses other text with NUL bytes. */
char *site_source_decode(const char *name, const char *bytes, size_t size, struct error *error);
/* Reads only regular files and /dev/null, so that it neither blocks nor reads for ever. */
char *site_source_read(const char *path, struct error *error);
