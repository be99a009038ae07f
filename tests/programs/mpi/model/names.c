/* What a program does to its file by POSIX: rename, unlink, replace and copy. A name that comes
 * free is often written again at once, and the old file's logs must keep out of that bystander. */
#include "tests/programs/mpi/model/faults.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define SUBDIRECTORY "model.d"

static int random_rank(struct model *model)
{
    return (int)roll(&model->dice, 0, model->ranks - 1);
}

static void fresh_name(struct model *model, char path[PATH_SIZE])
{
    bool below = one_in(&model->dice, 3);
    snprintf(path, PATH_SIZE, "%smodel-%ld.%lx", below ? SUBDIRECTORY "/" : "", model->seed,
             (long)roll(&model->dice, 0, INT64_MAX / 2));
    if (below && mkdir(SUBDIRECTORY, 0777) != 0 && errno != EEXIST)
        fail("cannot make " SUBDIRECTORY ": %s", strerror(errno));
}

void hint_deferral(const struct model *model, MPI_Info info)
{
    if (model->must_defer || (plays_group(model, "defer") && model->seed % 2))
        MUST(MPI_Info_set(info, "local_cache_rename", "defer"));
    if (model->must_defer)
        MUST(MPI_Info_set(info, "local_cache_close", "detach"));
}

void move(struct model *model, const char *from, const char *to)
{
    int rank = random_rank(model);
    barrier(model);
    trace("rank %d moves %s to %s", rank, from, to ? to : "nowhere");
    if (rank == model->rank && (to ? rename(from, to) : unlink(from)) != 0)
        fail("cannot move %s: %s", from, strerror(errno));
    barrier(model);
    /* Natively too, an NFS client goes on with the old names until it opens their directory. */
    for (int i = 0; i < 2 && !plays_group(model, "names"); i++) {
        int directory = open(i ? SUBDIRECTORY : ".", O_RDONLY | O_DIRECTORY);
        if (directory >= 0)
            close(directory);
    }
}

static struct bystander *add_bystander(struct model *model, const char *path, int64_t size)
{
    struct bystander *bystander = &model->bystanders[model->bystander_count++];
    snprintf(bystander->path, PATH_SIZE, "%s", path);
    image_start(&bystander->image, size + 1);
    return bystander;
}

static struct bystander *last_bystander(struct model *model)
{
    return model->bystander_count ? &model->bystanders[model->bystander_count - 1] : NULL;
}

static void drop_last_bystander(struct model *model)
{
    image_end(&model->bystanders[--model->bystander_count].image);
}

static void write_bystander(struct model *model, const char *path)
{
    static const char *const closes[] = {"wait", "finalize", "detach"};
    const char *close = PICK(&model->dice, closes);
    int share = (int)roll(&model->dice, 1, 4 * KIB);
    struct piece all = {0, (int64_t)share * model->ranks};
    struct image *image = &add_bystander(model, path, all.length)->image;
    image_write(image, all, roll_bits(&model->dice));
    trace("all write %ld bytes to a new %s, with close=%s", (long)all.length, path, close);
    model->handles[0].pointer_reset |= BAD_AT_SECOND_OPEN;

    MPI_Info info;
    MPI_File file;
    int64_t start = (int64_t)share * model->rank;
    MUST(MPI_Info_create(&info));
    MUST(MPI_Info_set(info, "local_cache_close", close));
    hint_deferral(model, info);
    MUST(MPI_File_open(MPI_COMM_WORLD, path, MPI_MODE_CREATE | MPI_MODE_WRONLY, info, &file));
    MUST(MPI_File_write_at_all(file, start, image->bytes + start, share, MPI_BYTE,
                               MPI_STATUS_IGNORE));
    MUST(MPI_File_close(&file));
    MUST(MPI_Info_free(&info));
    barrier(model);
}

static void maybe_reuse(struct model *model, const char *path)
{
    if (model->bystander_count < BYSTANDERS && one_in(&model->dice, 2))
        write_bystander(model, path);
}

/* One time in three the file is closed meanwhile. */
static bool maybe_close(struct model *model)
{
    if (!one_in(&model->dice, 3))
        return false;
    for (int i = HANDLES - 1; i >= 0; i--)
        close_handle(model, &model->handles[i]);
    return true;
}

void step_rename(struct model *model, struct handle *handle)
{
    char old[PATH_SIZE];
    (void)handle;
    if (model->unlinked)
        return;
    bool closed = maybe_close(model);
    memcpy(old, model->path, PATH_SIZE);
    if (last_bystander(model) && one_in(&model->dice, 3)) {
        memcpy(model->path, last_bystander(model)->path, PATH_SIZE);
        drop_last_bystander(model);
    } else {
        fresh_name(model, model->path);
    }
    move(model, old, model->path);
    maybe_reuse(model, old);
    if (closed)
        open_handle(model, &model->handles[0], false);
}

void step_unlink(struct model *model, struct handle *handle)
{
    (void)handle;
    if (model->unlinked)
        return;
    bool closed = maybe_close(model);
    struct bystander *other = last_bystander(model);
    if (other && one_in(&model->dice, 2)) {
        move(model, other->path, model->path);
        memcpy(other->path, model->path, PATH_SIZE);
    } else {
        move(model, model->path, NULL);
        maybe_reuse(model, model->path);
    }
    model->unlinked = true;
    if (closed)
        open_handle(model, &model->handles[0], forget_unlinked(model));
}

bool forget_unlinked(struct model *model)
{
    if (!model->unlinked)
        return false;
    if (last_bystander(model) && strcmp(last_bystander(model)->path, model->path) == 0)
        fresh_name(model, model->path);
    image_resize(&model->image, 0);
    model->unlinked = false;
    return true;
}

/* With no sync before it, so the reader's own staged handle must bring the bytes. */
void step_copy(struct model *model, struct handle *handle)
{
    char path[PATH_SIZE];
    if (model->unlinked || model->handles[1].open || model->bystander_count == BYSTANDERS ||
        handle->disabled || handle->mode & MPI_MODE_RDONLY || handle->needs_syncs)
        return;
    int rank = random_rank(model);
    fresh_name(model, path);
    struct image *image = &add_bystander(model, path, model->image.size)->image;
    image->size = model->image.size;
    memcpy(image->bytes, model->image.bytes, (size_t)image->size);
    memcpy(image->states, model->image.states, (size_t)image->size);
    barrier(model);
    trace("rank %d copies the file to %s by POSIX", rank, path);
    if (rank == model->rank) {
        struct image found = image_load(model->path);
        image_store(&found, path);
        image_end(&found);
        image_compare(image, path);
    }
    barrier(model);
}

static void name_beside(struct model *model, char path[PATH_SIZE])
{
    const char *slash = strrchr(model->path, '/');
    snprintf(path, PATH_SIZE, "%.*smodel-%ld.%lx", slash ? (int)(slash - model->path) + 1 : 0,
             model->path, model->seed, (long)roll(&model->dice, 0, INT64_MAX / 2));
}

/* A checkpoint's end, with each call made by any rank: the file becomes the backup, a new one takes
 * its name, and an older one goes. Any rank may then look at any of those names. */
void step_rotate(struct model *model, struct handle *handle)
{
    char temporary[PATH_SIZE], older[PATH_SIZE] = "";
    (void)handle;
    if (model->unlinked || model->bystander_count == BYSTANDERS)
        return;
    for (int i = HANDLES - 1; i >= 0; i--)
        close_handle(model, &model->handles[i]);
    if (last_bystander(model) && one_in(&model->dice, 2)) {
        memcpy(older, last_bystander(model)->path, PATH_SIZE);
        drop_last_bystander(model);
    }
    name_beside(model, temporary);
    model->must_defer = true;
    write_bystander(model, temporary);
    model->must_defer = false;
    struct bystander *newest = &model->bystanders[model->bystander_count - 1];
    memcpy(newest->path, model->path, PATH_SIZE);
    name_beside(model, model->path);
    move(model, newest->path, model->path);
    move(model, temporary, newest->path);
    if (*older)
        move(model, older, NULL);

    const char *gone = *older && one_in(&model->dice, 2) ? older : temporary;
    int rank = random_rank(model), look = (int)roll(&model->dice, 0, 2);
    trace("rank %d looks at %s", rank, look == 0 ? gone : look == 1 ? newest->path : "nothing");
    if (rank == model->rank && look == 0 && access(gone, F_OK) == 0)
        fail("%s is still there", gone);
    if (rank == model->rank && look == 1)
        image_compare(&newest->image, newest->path);
    open_handle(model, &model->handles[0], false);
}

void check_bystanders(struct model *model)
{
    for (const struct bystander *other; (other = last_bystander(model));) {
        int reader = random_rank(model);
        trace("rank %d reads %s by POSIX", reader, other->path);
        if (reader == model->rank)
            image_compare(&other->image, other->path);
        move(model, other->path, NULL);
        drop_last_bystander(model);
    }
}
