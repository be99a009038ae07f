/* A seed that two jobs play. The first leaves each file as it is, closed or not, with the model
 * beside it in FILE.model, and is killed after its last seed. The second finds both, under whatever
 * ending and on whatever nodes, and goes on.
 *
 * In the group "defer", a file that is closed gets its last name by a rename that is left undone.
 *
 * If FILE.complete exists, it is what FILE held when Spillway called it complete. */
#include "tests/programs/mpi/model/model.h"

#include <errno.h>
#include <glob.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

struct legacy {
    int64_t limit, size;
    bool big, closed;
};

static FILE *open_model(const char *path, const char *mode)
{
    char name[2 * PATH_SIZE];
    snprintf(name, sizeof name, "%s.model", path);
    FILE *file = fopen(name, mode);
    if (!file)
        fail("cannot open %s: %s", name, strerror(errno));
    return file;
}

/* In a directory of its own, where no later seed's call has to come after it. */
static void leave_rename(struct model *model)
{
    char directory[PATH_SIZE / 2], temporary[PATH_SIZE];
    struct handle *first = &model->handles[0];
    snprintf(directory, sizeof directory, "model-%ld.d", model->seed);
    snprintf(temporary, sizeof temporary, "%s/temporary", directory);
    if (mkdir(directory, 0777) != 0 && errno != EEXIST)
        fail("cannot make %s: %s", directory, strerror(errno));
    move(model, model->path, temporary);
    memcpy(model->path, temporary, PATH_SIZE);
    model->must_defer = true;
    open_handle(model, first, true);
    model->must_defer = false;
    for (int i = 0; i < 8; i++)
        step_access(model, first);
    close_handle(model, first);
    snprintf(model->path, PATH_SIZE, "%s/model-%ld.dat", directory, model->seed);
    move(model, temporary, model->path);
}

void restart_leave(struct model *model)
{
    if (model->unlinked)
        step_reopen(model, &model->handles[0]);
    struct legacy legacy = {model->limit, model->image.size, model->big, !one_in(&model->dice, 3)};
    for (int i = HANDLES - 1; i >= 0 && legacy.closed; i--)
        close_handle(model, &model->handles[i]);
    if (legacy.closed && plays_group(model, "defer")) {
        leave_rename(model);
        legacy.size = model->image.size;
    }
    barrier(model);
    trace("the job leaves %s", model->path);
    if (model->rank != 0)
        return;
    size_t size = (size_t)legacy.size;
    FILE *file = open_model(model->path, "wb");
    if (fwrite(&legacy, sizeof legacy, 1, file) != 1 ||
        fwrite(model->image.bytes, 1, size, file) != size ||
        fwrite(model->image.states, 1, size, file) != size || fclose(file) != 0)
        fail("cannot store the model: %s", strerror(errno));
}

static void find_file(struct model *model)
{
    char pattern[PATH_SIZE];
    glob_t found;
    snprintf(pattern, sizeof pattern, "{,*/}model-%ld.*.model", model->seed);
    if (glob(pattern, GLOB_BRACE, NULL, &found) != 0 || found.gl_pathc != 1)
        fail("not exactly one file is called %s", pattern);
    const char *name = found.gl_pathv[0];
    snprintf(model->path, PATH_SIZE, "%.*s", (int)(strrchr(name, '.') - name), name);
    globfree(&found);
}

/* Returns whether the file was closed. */
static bool load_model(struct model *model)
{
    struct legacy legacy;
    FILE *file = open_model(model->path, "rb");
    if (fread(&legacy, sizeof legacy, 1, file) != 1)
        fail("cannot load the model");
    size_t size = (size_t)legacy.size;
    image_start(&model->image, legacy.limit);
    if (fread(model->image.bytes, 1, size, file) != size ||
        fread(model->image.states, 1, size, file) != size || fclose(file) != 0)
        fail("cannot load the model");
    model->image.size = legacy.size;
    model->limit = legacy.limit;
    model->big = legacy.big;
    return legacy.closed;
}

/* Whether a reader is let in. The file must then be whole. */
static bool read_all(struct model *model)
{
    MPI_File file;
    trace("all open the file to read it");
    if (MPI_File_open(MPI_COMM_WORLD, model->path, MPI_MODE_RDONLY, MPI_INFO_NULL, &file) !=
        MPI_SUCCESS)
        return false;
    image_compare(&model->image, model->path);
    MUST(MPI_File_close(&file));
    return true;
}

static void write_afresh(struct model *model)
{
    MPI_File file;
    trace("all truncate the file");
    MUST(MPI_File_open(MPI_COMM_WORLD, model->path, MPI_MODE_CREATE | MPI_MODE_WRONLY,
                       MPI_INFO_NULL, &file));
    MUST(MPI_File_set_size(file, 0));
    MUST(MPI_File_close(&file));
    image_resize(&model->image, 0);
}

/* In a copy, a rename that was deferred is never done. */
static void delete_temporary(const struct model *model)
{
    char temporary[PATH_SIZE];
    snprintf(temporary, sizeof temporary, "model-%ld.d/temporary", model->seed);
    if (model->rank == 0 && access(temporary, F_OK) == 0)
        MUST(MPI_File_delete(temporary, MPI_INFO_NULL));
}

/* A copy may lack what was pending when it was taken. One of a closed file must then be refused. */
void restart_resume(struct model *model, bool in_copy)
{
    char complete[2 * PATH_SIZE];
    find_file(model);
    bool closed = load_model(model);
    trace("the job resumes %s, which was left %s", model->path, closed ? "closed" : "open");
    snprintf(complete, sizeof complete, "%s.complete", model->path);
    if (access(complete, F_OK) == 0) {
        trace("it was called complete");
        image_compare(&model->image, complete);
    }
    if (in_copy && !(closed && read_all(model))) {
        write_afresh(model);
        delete_temporary(model);
    }
    if (!in_copy && one_in(&model->dice, 2) && !read_all(model))
        fail("the open is refused");
    open_handle(model, &model->handles[0], false);
}
