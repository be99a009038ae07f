/* Opening and closing, with random hints. */
#include "tests/programs/mpi/model/faults.h"

#include <string.h>

/* Sets the hint one time in `odds`, to one of the values, which end in NULL. Returns it, or "". */
static const char *maybe_hint(struct dice *dice, MPI_Info info, int odds, const char *key,
                              const char *const *values)
{
    int count = 0;
    while (values[count])
        count++;
    if (!one_in(dice, odds))
        return "";
    const char *value = values[roll(dice, 0, count - 1)];
    trace("    %s=%s", key, value);
    MUST(MPI_Info_set(info, key, value));
    return value;
}

#define HINT(odds, key, ...) \
    maybe_hint(&model->dice, info, odds, key, (const char *const[]){__VA_ARGS__, NULL})

static MPI_Info choose_hints(struct model *model, struct handle *handle)
{
    MPI_Info info;
    MUST(MPI_Info_create(&info));
    handle->disabled = *HINT(30, "local_cache", "disable");
    handle->local_sync = *HINT(4, "local_cache_sync", "local");
    const char *independent = HINT(4, "local_cache_independent", "auto", "stage", "direct");
    handle->needs_syncs = model->nodes > 1 && strcmp(independent, "stage") == 0;
    HINT(2, "local_cache_flush_flag", "onclose", "flush_onclose", "immediate");
    HINT(2, "local_cache_close", "wait", "finalize", "detach");
    HINT(10, "local_cache_discard_flag", "disable");
    HINT(1, "local_cache_fence_limit", "0", "0", "0", "1", "3", "8");
    HINT(4, "cb_nodes", "1", BAD_AT_SEVERAL_AGGREGATORS ? "1" : "2");
    HINT(4, "romio_cb_read", "enable");
    handle->unsieved = *HINT(4, "romio_ds_read", "disable");
    if (plays_group(model, "leases") && !model->big)
        HINT(1, "local_cache_lease_size", "1", "1", "16", "200", "2000", "64K");
    if (model->big) {
        HINT(2, "cb_buffer_size", "262144", "1048576");
        HINT(4, "striping_unit", "65536", "1048576");
    } else {
        HINT(1, "cb_buffer_size", "512", "1000", "4096", "4096", "65536", "16777216");
        HINT(4, "striping_unit", "256", "4096");
    }
    if (model->bids) {
        HINT(1, "local_cache_close", "finalize", "detach");
        HINT(1, "local_cache_lease_size", "1");
    }
    hint_deferral(model, info);
    return info;
}

/* The first handle is everyone's. The second may also be each rank's own, or some ranks'. */
static MPI_Comm choose_group(struct model *model, struct handle *handle)
{
    enum { WORLD, SELF, SOME } kind = handle == model->handles ? WORLD : roll(&model->dice, 0, 2);
    int sure = (int)roll(&model->dice, 0, model->ranks - 1), first = NOBODY;
    unsigned members = 0;
    for (int rank = 0; rank < model->ranks; rank++) {
        bool member = kind == WORLD || rank == sure || one_in(&model->dice, 2);
        if (member && (first == NOBODY || kind == SELF))
            first = rank;
        handle->leader[rank] = member ? first : NOBODY;
        members |= (unsigned)member << rank;
    }
    handle->spans_world = kind == WORLD;
    if (BAD_AT_SECOND_OPEN && handle != model->handles && handle->leader[0] != NOBODY)
        model->handles[0].pointer_reset = true;
    if (one_in(&model->dice, 6) && mpi_can_share_pointer(model, handle))
        handle->mode |= MPI_MODE_APPEND;
    trace("handle %d: open by ranks 0x%x, %s%s%s", (int)(handle - model->handles), members,
          kind == SELF ? "each alone" : "together",
          handle->mode & MPI_MODE_RDONLY   ? ", read-only"
          : handle->mode & MPI_MODE_WRONLY ? ", write-only"
                                           : "",
          handle->mode & MPI_MODE_APPEND ? ", append" : "");
    MPI_Comm group = kind == WORLD ? MPI_COMM_WORLD : MPI_COMM_SELF;
    if (kind == SOME)
        MUST(MPI_Comm_split(MPI_COMM_WORLD, takes_part(model, handle), model->rank, &group));
    return group;
}

void open_handle(struct model *model, struct handle *handle, bool create)
{
    struct dice *dice = &model->dice;
    int mode = one_in(dice, 10) ? MPI_MODE_WRONLY : MPI_MODE_RDWR;
    if (!create && one_in(dice, 8))
        mode = MPI_MODE_RDONLY;
    else if (create || one_in(dice, 2))
        mode |= MPI_MODE_CREATE;
    barrier(model);
    *handle = (struct handle){.open = true, .mode = mode};
    MPI_Comm group = choose_group(model, handle);
    MPI_Info info = choose_hints(model, handle);
    if (takes_part(model, handle))
        MUST(MPI_File_open(group, model->path, handle->mode, info, &handle->file));
    MUST(MPI_Info_free(&info));
    if (group != MPI_COMM_WORLD && group != MPI_COMM_SELF)
        MUST(MPI_Comm_free(&group));
    views_reset(model, handle);
    if (handle->mode & MPI_MODE_APPEND) {
        for (int rank = 0; rank < model->ranks; rank++)
            handle->pointer[rank] = handle->shared[rank] = model->image.size;
        check_pointer(model, handle);
        barrier(model);
    }
}

void close_handle(struct model *model, struct handle *handle)
{
    if (!handle->open)
        return;
    trace("handle %d: close", (int)(handle - model->handles));
    if (takes_part(model, handle))
        MUST(MPI_File_close(&handle->file));
    views_free(model, handle);
    handle->open = false;
}

void step_reopen(struct model *model, struct handle *handle)
{
    struct handle *first = &model->handles[0], *second = &model->handles[1];
    if (handle != first)
        return;
    bool keep_second = one_in(&model->dice, 2) && !model->unlinked;
    if (!keep_second)
        close_handle(model, second);
    close_handle(model, first);
    int reader = (int)roll(&model->dice, 0, 2 * model->ranks);
    if (!second->open && !model->unlinked && reader < model->ranks) {
        barrier(model);
        trace("rank %d reads the file by POSIX", reader);
        if (reader == model->rank)
            image_compare(&model->image, model->path);
    }
    open_handle(model, first, forget_unlinked(model));
}

void step_second_handle(struct model *model, struct handle *handle)
{
    struct handle *second = &model->handles[1];
    if (handle == second)
        close_handle(model, second);
    else if (!second->open && !model->unlinked)
        open_handle(model, second, false);
}

void step_set_info(struct model *model, struct handle *handle)
{
    MPI_Info info;
    trace("handle %d: set_info", (int)(handle - model->handles));
    MUST(MPI_Info_create(&info));
    /* Not cb_buffer_size: ROMIO would overrun the buffer that it made at the open. */
    HINT(2, "local_cache_flush_flag", "onclose", "immediate");
    HINT(2, "local_cache_close", "wait", "finalize", "detach");
    if (takes_part(model, handle))
        MUST(MPI_File_set_info(handle->file, info));
    MUST(MPI_Info_free(&info));
}
