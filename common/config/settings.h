/* The settings in force, and the one table that names them. Pure code, but for the environment. */
#pragma once

#include "common/base/drain_mode.h"
#include "common/base/error.h"
#include "common/base/say.h"

enum setting {
    SETTING_CACHE,
    SETTING_SPOOL,
    SETTING_USER_SPOOLS,
    SETTING_FLUSH,
    SETTING_DISCARD,
    SETTING_CLOSE,
    SETTING_SYNC,
    SETTING_INDEPENDENT,
    SETTING_FENCE_LIMIT,
    SETTING_DRAIN,
    SETTING_CAPACITY,
    SETTING_RESERVE,
    SETTING_BANDWIDTH,
    SETTING_THREADS,
    SETTING_TIMEOUT,
    SETTING_IDLE,
    SETTING_SOCKET,
    SETTING_LOG,
    SETTING_COUNT
};

/* Where a value came from, weakest first. */
enum origin { FROM_DEFAULT, FROM_FILE, FROM_RULE, FROM_ENVIRONMENT, FROM_HINT };

enum flush_mode { FLUSH_IMMEDIATE, FLUSH_ONCLOSE };
enum close_mode { CLOSE_WAIT, CLOSE_FINALIZE, CLOSE_DETACH };
enum sync_mode { SYNC_GLOBAL, SYNC_LOCAL };
enum independent_mode { INDEPENDENT_AUTO, INDEPENDENT_STAGE, INDEPENDENT_DIRECT };

/* A size, or a share of some whole. */
struct amount {
    int64_t bytes;
    double percent; /* used when `is_share` */
    bool is_share;
};

struct settings {
    bool cache;
    char spool[PATH_MAX];
    bool user_spools;
    enum flush_mode flush;
    bool discard;
    enum close_mode close;
    enum sync_mode sync;
    enum independent_mode independent;
    enum drain_mode drain;
    int fence_limit;        /* costly fences in a row that end staging; 0: never */
    struct amount capacity; /* a share is of the free space */
    struct amount reserve;  /* a share is of the file system's size */
    int64_t bandwidth;      /* bytes a second; 0: no limit */
    int threads;            /* drain workers a mount */
    int64_t timeout_ms;
    int64_t idle_ms; /* how long a daemon with nothing to do stays, if a keeper started it */
    char socket[PATH_MAX];
    enum say_level log;
    enum origin origin[SETTING_COUNT];
};

/* Who may choose a value. */
enum setting_scope {
    SCOPE_FILE,    /* may differ from one target file to the next, so a rule may set it */
    SCOPE_PROCESS, /* the configuration's top level or the environment */
    SCOPE_SITE,    /* the configuration's top level alone */
};

struct setting_info {
    const char *key;
    const char *variable;
    const char *hint;    /* NULL if it has none */
    const char *initial; /* the default, as a user would write it */
    const char *choices; /* the valid values, for messages and --help */
    const char *summary;
    const char *e10_hint; /* the E10 ROMIO cache's name for the hint, or NULL */
    enum setting_scope scope;
};

const struct setting_info *setting_info(enum setting setting);
/* The setting with this key, or -1 with a message that suggests the nearest key. */
int setting_by_key(const char *key, struct error *error);
/* The setting that an MPI hint names, in any of its spellings, or -1. */
int setting_by_hint(const char *hint);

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
