/* The configuration file: top-level settings and per-path rules. */
#pragma once

#include "common/config/settings.h"

struct conf;

/* Reads SPILLWAY_CONFIG, else /etc/spillway/spillway.conf, which may be absent. A strict load
 * returns NULL with one line, "FILE:LINE: fault; choices". Any other load warns, keeps what it
 * can, and uses `error` as scratch space. It also warns of unknown SPILLWAY_ variables.
 * Every function below takes NULL as an empty file. */
struct conf *conf_load(enum strictness strictness, struct error *error);
/* The same from memory. `name` is for messages. It opens no file, so @include is a fault. */
struct conf *conf_parse(const char *name, const char *text, size_t size, enum strictness strictness,
                        struct error *error);
void conf_free(struct conf *conf);

bool conf_has_rules(const struct conf *conf);

/* Fills `settings` from the defaults, the top level, the rules that match `path` (absolute, or NULL
 * for none) and the environment. */
int conf_resolve(const struct conf *conf, const char *path, enum strictness strictness,
                 struct settings *settings, struct error *error);

/* Calls `visit` for each MPI hint that the rules set for `path`, weakest first. Spillway's own
 * hints are not among them: conf_resolve applies those. */
void conf_each_hint(const struct conf *conf, const char *path,
                    void (*visit)(void *context, const char *hint, const char *value),
                    void *context);

/* conf_load and conf_resolve with no path, for the programs. */
int conf_settings(enum strictness strictness, struct settings *settings, struct error *error);
