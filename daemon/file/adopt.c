/* Ranks may still be logging while their entries are adopted.
 *
 * An entry that cannot be read is held, with its segments, until the user discards it. A board that
 * cannot be trusted gets tails beyond its last segments, so that the drain takes every record that
 * is intact, and the file is reported as cut short. */
#include "daemon/file/adopt.h"

#include "common/base/say.h"
#include "common/base/sys.h"
#include "common/ipc/folder.h"
#include "daemon/file/handles.h"
#include "daemon/file/lifetime.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

struct adoption {
    struct file_set *set;
    const char *folder;
    int directory;
    struct progress *progress;
    struct error *error;
};

static int hold_unreadable(struct file *file, const char *folder, const char *name,
                           const struct error *cause)
{
    struct identity *identity = &file->store.identity;
    if (!*identity->path)
        text_format(identity->path, sizeof identity->path, "%s/" FOLDER_FILES "/%s", folder, name);
    identity->nodes = MAX(identity->nodes, 1);
    file->health = (struct health){.state = HEALTH_HELD, .error = *cause};
    void *blank = mmap(NULL, sizeof(struct board), PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    file->store.board = blank;
    return blank == MAP_FAILED ? -1 : 0;
}

static int load(struct adoption *adoption, struct file *file, struct error *cause)
{
    enum { TRIES = 3, PAUSE_MS = 20 };
    uint64_t id = file->store.identity.id;
    for (int tried = 1;
         store_load(&file->store, adoption->directory, id, adoption->progress, cause) < 0;
         tried++) {
        if (cause->code == ENODATA || cause->code == EBADMSG || cause->code == EPROTONOSUPPORT)
            return -1;
        if (tried == TRIES) {
            struct error last = *cause;
            return error_set(cause, last.code, "%s (a restarted daemon tries again)", last.text);
        }
        store_close(&file->store);
        sys_sleep_ms(PAUSE_MS);
    }
    return 0;
}

static void adopt_entry(void *context, const char *name)
{
    struct adoption *adoption = context;
    struct file_set *set = adoption->set;
    uint64_t id = strtoull(name, NULL, 16);
    if (strcmp(name, entry_name(id).text) != 0 || file_find(set, id)) {
        say(SAY_WARN, "ignoring %s in the spool, which is not an entry", name);
        return;
    }
    struct error cause;
    struct file *file = lifetime_new(set, id, false);
    bool loaded = file && load(adoption, file, &cause) == 0;
    size_t size = progress_size(loaded ? adoption->progress->slots : 0);
    struct progress *progress = file ? realloc(file->progress, size) : NULL;
    if (progress)
        file->progress = loaded ? memcpy(progress, adoption->progress, size) : progress;
    if (!progress || (!loaded && hold_unreadable(file, adoption->folder, name, &cause) < 0)) {
        error_set(adoption->error, ENOMEM, "out of memory while reading the spool");
        lifetime_free(file);
        return;
    }
    if (adoption->directory == set->spool.kept)
        file_move(file, FILE_KEPT);
    else if (!loaded)
        file_move(file, FILE_UNREADABLE);
    lifetime_enlist(file);
}

static void adopt_segment(void *context, const char *name)
{
    struct file_set *set = ((struct adoption *)context)->set;
    struct segment_id id;
    struct segment *segment = NULL;
    if (segment_parse_name(name, &id) && id.slot < ENTRY_MAX_SLOTS && id.sequence < UINT32_MAX)
        segment = spool_adopt(&set->spool, id);
    struct file *file = segment ? file_find(set, id.entry) : NULL;
    if (file) {
        TAILQ_INSERT_TAIL(&file->segments, segment, link);
    } else if (segment) {
        spool_release(&set->spool, segment);
    } else {
        say(SAY_WARN, "ignoring %s in the spool, which is not a log", name);
    }
}

static uint64_t drained_position(const struct file *file, uint64_t slot)
{
    return slot < file->progress->slots ? file->progress->position[slot] : 0;
}

/* A sequence of missing segments longer than this is a wild tail, not a loss to report. */
enum { MOST_MISSING = 1 << 16 };

static bool board_is_sound(const struct file *file, const uint64_t *ends, uint32_t slots)
{
    const struct board *board = file->store.board;
    if (store_has_ranks(&file->store, 0, ENTRY_MAX_SLOTS))
        return true;
    if (board->sealed && board->sealed != board_seal(board))
        return false;
    bool rebooted = strcmp(file->store.identity.boot_id, store_boot_id()) != 0;
    if ((rebooted && !board->sealed && !file_state_is_kept(file->state)) || board->slots < slots ||
        board->slots > ENTRY_MAX_SLOTS)
        return false;
    for (uint32_t i = 0; i < slots; i++) {
        uint64_t tail = board->slot[i].tail;
        /* One segment may have been prepared beyond the tail's. */
        if (tail < drained_position(file, i) || log_sequence(ends[i]) > log_sequence(tail) + 2 ||
            log_sequence(tail) > log_sequence(ends[i]) + MOST_MISSING ||
            board->slot[i].state > SLOT_ABORTED)
            return false;
    }
    return true;
}

static void restore(struct file *file)
{
    struct board *board = file->store.board;
    uint64_t ends[ENTRY_MAX_SLOTS];
    uint32_t slots = MAX(board_slots(board), (uint32_t)file->progress->slots), first_segments = 0;
    uint32_t used_slots = 0;
    for (uint32_t i = 0; i < ENTRY_MAX_SLOTS; i++)
        ends[i] = drained_position(file, i);
    struct segment *segment;
    TAILQ_FOREACH(segment, &file->segments, link) {
        uint64_t *end = &ends[segment->id.slot];
        *end = MAX(*end, log_position(segment->id.sequence + 1, 0));
        slots = MAX(slots, (uint32_t)segment->id.slot + 1);
        first_segments += segment->id.sequence == 0 && drained_position(file, segment->id.slot) > 0;
    }
    board->leases.releasing = board->leases.daemon_shares = false;
    bool sound = board_is_sound(file, ends, slots);
    if (!sound) {
        file->progress->flags |= PROGRESS_CUT;
        board->slots = slots;
        board->active = true;
        board->sealed = 0;
    }
    for (uint32_t i = 0; i < slots; i++) {
        struct slot *slot = &board->slot[i];
        slot->drained = drained_position(file, i);
        used_slots += slot->drained > 0;
        if (!sound) {
            slot->tail = ends[i];
            slot->state = SLOT_ABORTED;
        }
    }
    handles_adopt(file, slots);
    file->keeps_logs = (file->store.identity.flags & ENTRY_KEEP) && first_segments == used_slots;
    file->adopted_bytes = file->progress->drained_bytes;
    file_release_segments(file);
}

static int compare_ages(const void *a, const void *b)
{
    int64_t first = (*(struct file *const *)a)->store.identity.created_ns;
    int64_t second = (*(struct file *const *)b)->store.identity.created_ns;
    return (first > second) - (first < second);
}

static void sort_by_age(struct file_set *set)
{
    struct file **files = calloc((size_t)set->count + 1, sizeof(struct file *)), *file;
    size_t count = 0;
    for (; files && (file = TAILQ_FIRST(&set->list)); files[count++] = file)
        TAILQ_REMOVE(&set->list, file, link);
    if (files)
        qsort(files, count, sizeof(struct file *), compare_ages);
    for (size_t i = 0; i < count; i++)
        TAILQ_INSERT_TAIL(&set->list, files[i], link);
    free(files);
}

/* Ranks read these at any time, so a count that should stay above 0 never passes through it. */
static void recount_entries(struct file_set *set)
{
    uint32_t counts[CONTROL_BUCKETS] = {0};
    const struct file *file;
    TAILQ_FOREACH(file, &set->list, link)
        counts[file->store.identity.inode % CONTROL_BUCKETS]++;
    for (size_t i = 0; i < CONTROL_BUCKETS; i++)
        set->control->entries[i] = counts[i];
}

int adopt_spool(struct file_set *set, const char *folder, struct error *error)
{
    struct spool *spool = &set->spool;
    struct adoption adoption = {set, folder, spool->files, malloc(ENTRY_PROGRESS_ROOM), error};
    error->code = 0;
    int result = adoption.progress ? spool_each(spool->files, adopt_entry, &adoption) : -1;
    adoption.directory = spool->kept;
    if (result == 0)
        result = spool_each(spool->kept, adopt_entry, &adoption);
    /* A segment is waste only if every entry has been seen. */
    if (result == 0 && !error->code)
        result = spool_each(spool->logs, adopt_segment, &adoption);
    free(adoption.progress);
    if (result < 0 || error->code)
        return result < 0 ? error_system(error, "cannot read the spool") : -1;

    sort_by_age(set);
    for (struct file *file = TAILQ_FIRST(&set->list), *next; file; file = next) {
        next = TAILQ_NEXT(file, link);
        bool loaded = file->health.state == HEALTH_GOOD;
        if (loaded)
            restore(file);
        /* With no identity and no log, its daemon died while making it. */
        bool empty = file->health.error.code == ENODATA && TAILQ_EMPTY(&file->segments);
        if (empty || (file_state_is_kept(file->state) && !file->keeps_logs))
            lifetime_remove(file);
        else if (!loaded)
            say(SAY_ERROR, "%s: holding its logs: %s", file->store.identity.path,
                file->health.error.text);
        else if (file_state_is_kept(file->state))
            sys_close(&file->store.fd);
    }
    recount_entries(set);
    return 0;
}
