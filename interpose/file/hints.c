#include "interpose/file/hints.h"

#include "common/base/sys.h"
#include "common/base/text.h"
#include "common/config/conf.h"
#include "common/ledger/ledger.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define SIEVING_HINT "romio_ds_write"
/* In what MPI_File_get_info returns: a tag for the open, and one for each value that the program
 * did not ask for. Such a value describes that open, and is no wish for another. */
#define REPORTED_HINT "local_cache_reported"

enum { RULE_HINTS_SIZE = 2048 };

/* What rank 0 decides for all, since ranks on other nodes may read another configuration. */
struct decision {
    struct {
        int32_t flush, discard, close, sync, rename, independent, lease_size, fence_limit, drain;
    } values;
    uint32_t used;
    char hints[RULE_HINTS_SIZE]; /* keys and values, each ending with a NUL */
};

static struct conf *configuration;

/* Found in silence, because it decides whether the faults of the other settings are told. */
static enum say_level wanted_level(void)
{
    struct error ignored;
    struct settings settings;
    say_set_level(SAY_ERROR);
    (void)conf_resolve(configuration, NULL, LENIENT, &settings, &ignored);
    return settings.log;
}

static void load_configuration(void)
{
    struct error ignored;
    struct settings settings;
    /* Every rank reads the same faults, and one complaint is enough. */
    say_set_level(mpi_is_first() ? wanted_level() : SAY_ERROR);
    configuration = conf_load(LENIENT, &ignored);
    (void)conf_resolve(configuration, NULL, LENIENT, &settings, &ignored);
}

static bool get_hint(MPI_Info info, const char *key, char value[MPI_MAX_INFO_VAL + 1])
{
    int found = 0;
    if (info != MPI_INFO_NULL)
        PMPI_Info_get(info, key, MPI_MAX_INFO_VAL, value, &found);
    return found;
}

static struct short_text tag_of(uint64_t seed, const char *value)
{
    struct short_text tag;
    text_format(tag.text, sizeof tag.text, "%08x.", (uint32_t)checksum(value, strlen(value), seed));
    return tag;
}

static bool is_tagged(MPI_Info info, uint64_t seed, const char *value)
{
    char tags[MPI_MAX_INFO_VAL + 1];
    return get_hint(info, REPORTED_HINT, tags) && strstr(tags, tag_of(seed, value).text);
}

/* With `restores`, the info is an earlier state of this same open, to go back to. */
static bool is_wish(MPI_Info info, const struct settings *settings, int setting, const char *value,
                    bool restores)
{
    /* Even so, it would take the job off the service. */
    if (setting == SETTING_SPOOL && strcmp(value, settings->spool) == 0)
        return false;
    return (restores && setting != SETTING_CACHE) || !is_tagged(info, (uint64_t)setting, value);
}

static void read_hints(MPI_Info info, bool restores, struct settings *settings)
{
    int count = 0;
    if (info != MPI_INFO_NULL)
        PMPI_Info_get_nkeys(info, &count);
    for (int i = 0; i < count; i++) {
        char key[MPI_MAX_INFO_KEY + 1], value[MPI_MAX_INFO_VAL + 1];
        if (PMPI_Info_get_nthkey(info, i, key) == MPI_SUCCESS && setting_by_hint(key) >= 0 &&
            get_hint(info, key, value) &&
            is_wish(info, settings, setting_by_hint(key), value, restores))
            settings_read_hint(settings, key, value);
    }
}

/* Rules match the real path. The file may not exist yet, but its directory does. */
static const char *path_for_rules(const char *path, char real[PATH_MAX])
{
    struct ledger_location where;
    struct error ignored;
    if (!conf_has_rules(configuration) || ledger_locate(path, &where, real, &ignored) < 0)
        return path;
    sys_close(&where.directory);
    return real;
}

static void resolve(const char *path, MPI_Info info, bool speaks, struct settings *settings)
{
    struct error ignored;
    say_set_level(speaks ? wanted_level() : SAY_ERROR);
    (void)conf_resolve(configuration, path, LENIENT, settings, &ignored);
    read_hints(info, false, settings);
    say_set_level(settings->log);
}

static void need_configuration(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load_configuration);
}

void hints_for_path(const char *path, MPI_Info info, struct settings *settings)
{
    char real[PATH_MAX];
    need_configuration();
    resolve(path_for_rules(path, real), info, mpi_is_first(), settings);
}

static void add_rule_hint(void *context, const char *hint, const char *value)
{
    struct decision *decision = context;
    size_t hint_size = strlen(hint) + 1, value_size = strlen(value) + 1;
    if (hint_size > MPI_MAX_INFO_KEY || value_size > MPI_MAX_INFO_VAL || !*hint || !*value ||
        decision->used + hint_size + value_size > sizeof decision->hints) {
        say_once(SAY_WARN, "the configuration's hint %s is empty or too long, and is ignored",
                 hint);
        return;
    }
    memcpy(decision->hints + decision->used, hint, hint_size);
    memcpy(decision->hints + decision->used + hint_size, value, value_size);
    decision->used += (uint32_t)(hint_size + value_size);
}

static MPI_Info copy_of(MPI_Info given)
{
    MPI_Info info;
    if (given == MPI_INFO_NULL)
        PMPI_Info_create(&info);
    else
        PMPI_Info_dup(given, &info);
    return info;
}

static MPI_Info with_rule_hints(const struct decision *decision, MPI_Info given)
{
    MPI_Info info = decision->used ? copy_of(given) : given;
    for (const char *hint = decision->hints; hint < decision->hints + decision->used;) {
        char own[MPI_MAX_INFO_VAL + 1];
        const char *value = hint + strlen(hint) + 1;
        if (!get_hint(given, hint, own))
            PMPI_Info_set(info, hint, value);
        hint = value + strlen(value) + 1;
    }
    return info;
}

MPI_Info hints_resolve(struct team *team, const char *name, MPI_Info given,
                       struct settings *settings)
{
    char real[PATH_MAX];
    need_configuration();
    const char *path = path_for_rules(name, real);
    resolve(path, given, team->size > 1 ? team->rank == 0 : mpi_is_first(), settings);

    struct decision own = {{settings->flush, settings->discard, settings->close, settings->sync,
                            settings->rename, settings->independent, (int32_t)settings->lease_size,
                            settings->fence_limit, settings->drain},
                           0,
                           ""};
    if (team->rank == 0)
        conf_each_hint(configuration, path, add_rule_hint, &own);
    struct decision decision = own;
    team_broadcast(team, &decision, sizeof decision);
    settings->flush = decision.values.flush;
    settings->discard = decision.values.discard;
    settings->close = decision.values.close;
    settings->sync = decision.values.sync;
    settings->rename = decision.values.rename;
    settings->independent = decision.values.independent;
    settings->lease_size = decision.values.lease_size;
    settings->fence_limit = decision.values.fence_limit;
    settings->drain = decision.values.drain;

    int64_t votes[] = {!settings->cache, settings->cache,
                       memcmp(&own.values, &decision.values, sizeof own.values) != 0};
    team_reduce(team, votes, COUNT_OF(votes), MPI_MAX);
    settings->cache = !votes[0];
    if (team->rank == 0 && ((votes[0] && votes[1]) || (votes[2] && settings->cache)))
        say_once(SAY_WARN, "the ranks disagree on their settings, so %s",
                 settings->cache ? "those of rank 0 apply" : "nothing is staged");
    return with_rule_hints(&decision, given);
}

static int64_t number_hint(MPI_Info info, const char *key, int64_t otherwise)
{
    char value[MPI_MAX_INFO_VAL + 1];
    int64_t number = get_hint(info, key, value) ? strtoll(value, NULL, 10) : 0;
    return number > 0 && number <= DOMAIN_LARGEST ? number : otherwise;
}

/* MPI reports what the file really has, where it knows. */
static int64_t number_in_force(MPI_Info in_force, MPI_Info given, const char *key,
                               int64_t otherwise)
{
    return number_hint(in_force, key, number_hint(given, key, otherwise));
}

static MPI_Info info_of(MPI_File mpi)
{
    MPI_Info info = MPI_INFO_NULL;
    (void)REAL(File_get_info, (word)mpi, (word)&info);
    return info;
}

/* In mode 1, Cray's MPI takes a Lustre group lock. Mode 2 only asks for ordinary locks ahead. */
bool hints_lock_others_out(MPI_File mpi, MPI_Info given, const struct pfs_file *file)
{
    if (!file->filesystem->locked_by_target)
        return false;
    MPI_Info in_force = info_of(mpi);
    bool locked = number_in_force(in_force, given, "cray_cb_write_lock_mode", 0) == 1;
    if (in_force != MPI_INFO_NULL)
        PMPI_Info_free(&in_force);
    return locked;
}

static struct striping striping_of(MPI_Info in_force, MPI_Info given, const struct pfs_file *file)
{
    int64_t unit = number_in_force(in_force, given, "striping_unit", 0);
    return (struct striping){.unit = unit ? unit : MIN(MAX(file->block_size, 1), DOMAIN_LARGEST),
                             .factor = number_in_force(in_force, given, "striping_factor", 1),
                             .wanted_size =
                                 number_hint(given, "cb_buffer_size", DOMAIN_DEFAULT_SIZE),
                             .locked_by_target = unit && file->filesystem->locked_by_target};
}

/* What MPI_File_get_info returned says so whatever the program wished. */
bool hints_refuse_sieving(MPI_Info given)
{
    char value[MPI_MAX_INFO_VAL + 1];
    return !get_hint(given, REPORTED_HINT, value) && get_hint(given, SIEVING_HINT, value) &&
           strcasecmp(value, "disable") == 0;
}

struct domains hints_prepare(MPI_File mpi, MPI_Info given, const struct pfs_file *file)
{
    MPI_Info in_force = info_of(mpi);
    char value[MPI_MAX_INFO_VAL + 1];
    struct domains domains = domains_choose(striping_of(in_force, given, file));
    /* A sieved write would rewrite its holes, where drains may be landing. */
    if (get_hint(in_force, SIEVING_HINT, value)) {
        MPI_Info off = copy_of(MPI_INFO_NULL);
        PMPI_Info_set(off, SIEVING_HINT, "disable");
        (void)REAL(File_set_info, (word)mpi, (word)off);
        PMPI_Info_free(&off);
    }
    if (in_force != MPI_INFO_NULL)
        PMPI_Info_free(&in_force);
    return domains;
}

MPI_Info hints_update(struct settings *settings, struct board *board, uint64_t open_id, bool speaks,
                      MPI_Info given)
{
    if (given == MPI_INFO_NULL)
        return given;
    /* The others are the daemon's to act on, and are fixed at the open. */
    struct settings wanted = *settings;
    say_set_level(speaks ? wanted.log : SAY_ERROR);
    read_hints(given, is_tagged(given, open_id, ""), &wanted);
    say_set_level(wanted.log);
    settings->overlap = wanted.overlap;
    settings->close = wanted.close;
    settings->sync = wanted.sync;
    settings->independent = wanted.independent;
    settings->fence_limit = wanted.fence_limit;
    static const enum setting taken[] = {SETTING_OVERLAP, SETTING_CLOSE, SETTING_SYNC,
                                         SETTING_INDEPENDENT, SETTING_FENCE_LIMIT};
    for (size_t i = 0; i < COUNT_OF(taken); i++)
        if (!is_tagged(given, open_id, ""))
            settings->origin[taken[i]] = wanted.origin[taken[i]];
    if (!wanted.cache && board)
        board->stopped = STOP_DISABLED;

    char value[MPI_MAX_INFO_VAL + 1];
    if (!get_hint(given, SIEVING_HINT, value))
        return given;
    MPI_Info info = copy_of(given);
    PMPI_Info_set(info, SIEVING_HINT, "disable");
    return info;
}

void hints_describe(const struct settings *in_force, const struct board *board, uint64_t open_id,
                    MPI_Info info)
{
    struct settings settings = *in_force;
    settings.cache = board && board->stopped <= STOP_FENCES;
    if (settings.cache != in_force->cache)
        settings.origin[SETTING_CACHE] = FROM_DEFAULT;
    char tags[(SETTING_COUNT + 1) * sizeof "01234567."];
    char *end = stpcpy(tags, tag_of(open_id, "").text);
    for (enum setting setting = 0; setting < SETTING_COUNT; setting++) {
        char value[PATH_MAX];
        const char *hint = setting_info(setting)->hint;
        settings_format(&settings, setting, value, sizeof value);
        if (!hint || !*value || strlen(value) >= MPI_MAX_INFO_VAL)
            continue;
        PMPI_Info_set(info, hint, value);
        if (settings.origin[setting] != FROM_HINT)
            end = stpcpy(end, tag_of(setting, value).text);
    }
    PMPI_Info_set(info, REPORTED_HINT, tags);
}
