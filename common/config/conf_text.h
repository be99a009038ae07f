/* A configuration as it was saved, made into text that libconfig reads safely. */
#pragma once

#include "common/base/error.h"

enum { SITE_MAX_BYTES = 256 * 1024, SITE_MAX_FILES = 64, SITE_MAX_DEPTH = 8 };

/* From `first_line` on, the prepared text comes from `file`, starting at its line `file_line`. */
struct site_stretch {
    int first_line;
    const char *file;
    int file_line;
};

/* Starts as all zeros. */
struct site_text {
    char *text;
    size_t size;
    char *files[SITE_MAX_FILES];
    int file_count;
    struct site_stretch stretches[2 * SITE_MAX_FILES];
    int stretch_count;
};

/* Call one of these once, and site_text_free whatever it returns. */
int site_text_from_file(struct site_text *text, const char *path, struct error *error);
int site_text_from_memory(struct site_text *text, const char *name, const char *bytes, size_t size,
                          struct error *error);
void site_text_free(struct site_text *text);

/* Puts "FILE:LINE" for a line of the prepared text in front of the message. Returns -1. */
int site_text_blame(const struct site_text *text, int line, struct error *error);
