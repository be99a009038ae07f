#include "daemon/spool/spool.h"

#include "common/base/filesystem.h"
#include "common/base/sys.h"
#include "common/ipc/folder.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

/* A recycled segment is fast while its pages are cached, so only this share of memory is kept. */
enum { MEMORY_SHARE = 8 };

/* A spool in tmpfs cannot be reclaimed, and nobody knows how much a program will yet allocate.
 * These two and the entries stay within 128 MiB. */
enum { FRUGAL_CAPACITY = 48 << 20, WORKING_MEMORY = 48 << 20 };

int spool_each(int directory, void (*visit)(void *context, const char *name), void *context)
{
    int fd = openat(directory, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    DIR *listing = fd < 0 ? NULL : fdopendir(fd);
    if (!listing) {
        sys_close(&fd);
        return -1;
    }
    for (const struct dirent *item; errno = 0, (item = readdir(listing));)
        if (item->d_name[0] != '.')
            visit(context, item->d_name);
    int code = errno;
    closedir(listing);
    errno = code;
    return code ? -1 : 0;
}

static int open_directory(int folder, const char *name, int *fd, struct error *error)
{
    if (mkdirat(folder, name, 0700) == 0 || errno == EEXIST)
        *fd = openat(folder, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    return *fd < 0 ? error_system(error, "cannot use the directory \"%s\" in the spool", name) : 0;
}

int spool_open(struct spool *spool, int folder, struct error *error)
{
    *spool = (struct spool){.folder = folder, .files = -1, .kept = -1, .logs = -1, .free = -1};
    TAILQ_INIT(&spool->free_segments);
    if (open_directory(folder, FOLDER_FILES, &spool->files, error) < 0 ||
        open_directory(folder, FOLDER_KEPT, &spool->kept, error) < 0 ||
        open_directory(folder, FOLDER_LOGS, &spool->logs, error) < 0 ||
        open_directory(folder, FOLDER_FREE, &spool->free, error) < 0)
        return -1;
    folder_drop_spares(folder);
    return 0;
}

static void drop_oldest_free(struct spool *spool)
{
    struct segment *segment = TAILQ_LAST(&spool->free_segments, segment_list);
    TAILQ_REMOVE(&spool->free_segments, segment, link);
    unlinkat(spool->free, segment_name(segment->id).text, 0);
    spool->recycled -= segment->size;
    free(segment);
}

void spool_trim(struct spool *spool)
{
    while (spool->recycled > 0)
        drop_oldest_free(spool);
}

static int64_t free_space(const struct spool *spool, int64_t *size)
{
    struct statvfs system;
    if (fstatvfs(spool->folder, &system) < 0)
        system = (struct statvfs){0};
    if (size)
        *size = (int64_t)(system.f_blocks * system.f_frsize);
    return (int64_t)(system.f_bavail * system.f_frsize);
}

void spool_configure(struct spool *spool, const struct settings *settings, bool beside_jobs)
{
    int64_t memory = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
    memory_group_find(OWN_CGROUPS, CGROUP_MOUNT, &spool->group);
    spool->is_charged =
        spool->group.limit < memory && filesystem_of(spool->folder)->medium == MEDIUM_MEMORY;
    spool->is_frugal = spool->is_charged && beside_jobs && settings->capacity.is_share;
    int64_t size, available = free_space(spool, &size) + spool->used + spool->recycled;
    spool->capacity = amount_of(settings->capacity, available);
    if (spool->is_charged)
        spool->capacity =
            MIN(spool->capacity, spool->is_frugal ? FRUGAL_CAPACITY : spool->group.limit);
    spool->reserve = amount_of(settings->reserve, size);
    spool->recycle_limit = MIN(memory, spool->group.limit) / MEMORY_SHARE;
    while (spool->recycled > 0 && spool->used + spool->recycled > spool->capacity)
        drop_oldest_free(spool);
}

struct segment *spool_adopt(struct spool *spool, struct segment_id id)
{
    struct stat status;
    if (fstatat(spool->logs, segment_name(id).text, &status, AT_SYMLINK_NOFOLLOW) < 0)
        return NULL;
    struct segment *segment = S_ISREG(status.st_mode) ? calloc(1, sizeof *segment) : NULL;
    if (segment) {
        segment->id = id;
        segment->size = status.st_size;
        spool->used += segment->size;
    }
    return segment;
}

static struct segment *take_recycled(struct spool *spool, struct segment_id id, int64_t size)
{
    struct segment *segment;
    TAILQ_FOREACH(segment, &spool->free_segments, link) {
        if (segment->size != size || renameat(spool->free, segment_name(segment->id).text,
                                              spool->logs, segment_name(id).text) < 0)
            continue;
        TAILQ_REMOVE(&spool->free_segments, segment, link);
        spool->recycled -= size;
        return segment;
    }
    return NULL;
}

static bool has_room(const struct spool *spool, int64_t size)
{
    return spool->used + spool->recycled + size <= spool->capacity &&
           free_space(spool, NULL) - size >= spool->reserve &&
           (!spool->is_charged || memory_group_room(&spool->group) - size >= WORKING_MEMORY);
}

static struct segment *take_new(struct spool *spool, struct segment_id id, int64_t size,
                                struct error *error)
{
    while (!has_room(spool, size)) {
        if (spool->recycled == 0 || spool->used + size > spool->capacity) {
            error_set(error, ENOSPC, "the spool is full");
            return NULL;
        }
        drop_oldest_free(spool);
    }
    struct segment_name name = segment_name(id);
    struct segment *segment = calloc(1, sizeof *segment);
    int fd = openat(spool->logs, name.text, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
    if (!segment || fd < 0 || sys_allocate(fd, size) < 0) {
        error_system(error, "cannot make a log in the spool");
        error->code = error->code == EDQUOT ? ENOSPC : error->code;
        unlinkat(spool->logs, name.text, 0);
        free(segment);
        segment = NULL;
    }
    sys_close(&fd);
    return segment;
}

struct segment *spool_take(struct spool *spool, struct segment_id id, int64_t size,
                           struct error *error)
{
    struct segment *segment = take_recycled(spool, id, size);
    if (!segment)
        segment = take_new(spool, id, size, error);
    if (segment) {
        *segment = (struct segment){.id = id, .size = size};
        spool->used += size;
    }
    return segment;
}

int spool_open_segment(const struct spool *spool, struct segment_id id)
{
    return openat(spool->logs, segment_name(id).text, O_RDWR | O_NOFOLLOW | O_CLOEXEC);
}

void spool_release(struct spool *spool, struct segment *segment)
{
    struct segment_name name = segment_name(segment->id);
    int64_t size = segment->size;
    spool->used -= size;
    segment->id = (struct segment_id){.sequence = spool->next_free++};
    bool wanted = size >= SEGMENT_SMALLEST && size <= SEGMENT_LARGEST && !(size & (size - 1)) &&
                  spool->recycled + size <= spool->recycle_limit &&
                  spool->used + spool->recycled + size <= spool->capacity;
    if (wanted &&
        renameat(spool->logs, name.text, spool->free, segment_name(segment->id).text) == 0) {
        TAILQ_INSERT_HEAD(&spool->free_segments, segment, link);
        spool->recycled += size;
        return;
    }
    unlinkat(spool->logs, name.text, 0);
    free(segment);
}
