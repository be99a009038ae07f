/* The settings, and the one table that describes them. A new one needs a name and a field here, a
 * row in setting_table.c, and its lines in docs/settings.md, config/ and the man page. */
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
    SETTING_OVERLAP,
    SETTING_CLOSE,
    SETTING_SYNC,
    SETTING_RENAME,
    SETTING_INDEPENDENT,
    SETTING_LEASE_SIZE,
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
enum rename_mode { RENAME_WAIT, RENAME_DEFER };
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
    bool overlap;
    enum close_mode close;
    enum sync_mode sync;
    enum rename_mode rename;
    enum independent_mode independent;
    int64_t lease_size;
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

/* How a value is written, and so the type of its field. */
enum setting_kind {
    KIND_SWITCH,   /* bool */
    KIND_WORD,     /* an enum, in the order of `choices` */
    KIND_PATH,     /* char[PATH_MAX] */
    KIND_COUNT,    /* int */
    KIND_AMOUNT,   /* struct amount */
    KIND_SIZE,     /* int64_t */
    KIND_RATE,     /* int64_t */
    KIND_DURATION, /* int64_t */
};

struct setting_info {
    const char *key, *variable;
    enum setting_scope scope;
    enum setting_kind kind;
    size_t offset;       /* of its field in struct settings */
    const char *initial; /* the default, as a user would write it */
    const char *choices; /* the valid values, for messages and --help */
    const char *summary;
    const char *hint, *e10_hint; /* our name and the E10 ROMIO cache's; either may be NULL */
    int64_t least, most;         /* of a number; an amount has only a least */
};

const struct setting_info *setting_info(enum setting setting);
/* The setting that an MPI hint names, in any of its spellings, or -1. */
int setting_by_hint(const char *hint);
/* The setting with this key, or -1 with a message that suggests the nearest key. */
int setting_by_key(const char *key, struct error *error);
/* The same, but suggests only among the keys that fit the place. */
enum key_place { KEYS_OF_COMMAND, KEYS_OF_FILE, KEYS_OF_RULE };
int setting_by_key_in(enum key_place place, const char *key, struct error *error);
