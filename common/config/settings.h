/* Values: from text into struct settings and back, as the table describes them. */
#pragma once

#include "common/config/setting_table.h"

void settings_defaults(struct settings *settings);
/* Parses and stores one value. On failure nothing changes, and the message gives the choices.
 * Under `user_spools = disable` a job's own spool is no failure: it is ignored, with a warning. */
int settings_set(struct settings *settings, enum setting setting, const char *value,
                 enum origin origin, struct error *error);
/* The value as text that settings_set reads back. */
void settings_format(const struct settings *settings, enum setting setting, char *text,
                     size_t size);

/* What a mistake does. One that is passed over goes to say_once, and fails nothing. */
enum strictness {
    STRICT,       /* the first one fails */
    LENIENT,      /* each is passed over: for use inside a job */
    LENIENT_FILE, /* the file's are passed over, as a user cannot mend them; a bad variable fails */
};

int settings_read_environment(struct settings *settings, enum strictness strictness,
                              struct error *error);
/* Applies an MPI hint, leniently. A hint that is not ours is ignored. */
void settings_read_hint(struct settings *settings, const char *hint, const char *value);

int64_t amount_of(struct amount amount, int64_t whole);
