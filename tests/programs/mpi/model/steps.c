/* The calls that move no data. */
#include "tests/programs/mpi/model/faults.h"

#include <string.h>

static int random_member(struct model *model, const struct handle *handle)
{
    for (;;) {
        int rank = (int)roll(&model->dice, 0, model->ranks - 1);
        if (handle->leader[rank] != NOBODY)
            return rank;
    }
}

/* Orders a look at the file's size. */
static void order_size(struct model *model, int rank)
{
    order_before(model, &(struct touch){rank, false, 0, INT64_MAX}, 1, false);
}

/* Whether the answers that MPI gives about positions in these views can be trusted. */
static bool knows_positions(const struct model *model, const struct handle *handle, int rank)
{
    return handle->views[rank].filetype.size && mpi_can_use_views(model, handle);
}

void check_pointer(const struct model *model, const struct handle *handle)
{
    MPI_Offset position;
    if (!takes_part(model, handle) || !knows_positions(model, handle, model->rank))
        return;
    MUST(MPI_File_get_position(handle->file, &position));
    check_equal(position, handle->pointer[model->rank], "the position");
}

struct seek {
    int whence;
    int64_t offset;
};

/* Chooses a seek, and moves the model's pointer. */
static struct seek choose_seek(struct model *model, const struct view *view, int64_t *pointer,
                               bool forwarded)
{
    bool may_use_end = !forwarded || (!BAD_AT_SEEK_END && model->image.size >= view->displacement);
    int64_t below = view_bytes_below(view, model->image.size);
    int64_t end = (below + view->etype_size - 1) / view->etype_size;
    int64_t target = one_in(&model->dice, 3) ? end : roll(&model->dice, 0, end);
    struct seek seek = {MPI_SEEK_SET, target};
    if (one_in(&model->dice, 3) && may_use_end)
        seek = (struct seek){MPI_SEEK_END, target - end};
    else if (one_in(&model->dice, 2))
        seek = (struct seek){MPI_SEEK_CUR, target - *pointer};
    *pointer = target;
    return seek;
}

static const char *whence_name(int whence)
{
    return whence == MPI_SEEK_SET ? "start" : whence == MPI_SEEK_CUR ? "pointer" : "end";
}

void step_seek(struct model *model, struct handle *handle)
{
    int rank = random_member(model, handle);
    if (!knows_positions(model, handle, rank))
        return;
    struct seek seek = choose_seek(model, &handle->views[rank], &handle->pointer[rank],
                                   forwards_all(model, handle) || handle->external);
    if (seek.whence == MPI_SEEK_END)
        order_size(model, rank);
    trace("handle %d: rank %d seeks %ld from the %s", (int)(handle - model->handles), rank,
          (long)seek.offset, whence_name(seek.whence));
    if (rank == model->rank)
        MUST(MPI_File_seek(handle->file, seek.offset, seek.whence));
    check_pointer(model, handle);
}

void step_seek_shared(struct model *model, struct handle *handle)
{
    int leader = handle->leader[random_member(model, handle)];
    if (!handle->same_views || !mpi_can_share_pointer(model, handle) ||
        !knows_positions(model, handle, leader))
        return;
    struct seek seek = choose_seek(model, &handle->views[leader], &handle->shared[leader], true);
    barrier(model);
    trace("handle %d: rank %d's group seeks shared %ld from the %s", (int)(handle - model->handles),
          leader, (long)seek.offset, whence_name(seek.whence));
    if (handle->leader[model->rank] == leader) {
        MPI_Offset position;
        MUST(MPI_File_seek_shared(handle->file, seek.offset, seek.whence));
        MUST(MPI_File_get_position_shared(handle->file, &position));
        check_equal(position, handle->shared[leader], "the shared position");
    }
    barrier(model);
}

void step_get_size(struct model *model, struct handle *handle)
{
    int rank = random_member(model, handle);
    order_size(model, rank);
    trace("handle %d: rank %d gets the size", (int)(handle - model->handles), rank);
    if (rank == model->rank) {
        MPI_Offset size;
        MUST(MPI_File_get_size(handle->file, &size));
        check_equal(size, model->image.size, "the size");
    }
}

void step_resize(struct model *model, struct handle *handle)
{
    if (handle->mode & MPI_MODE_RDONLY)
        return;
    int leader = handle->leader[random_member(model, handle)];
    bool preallocate = one_in(&model->dice, 3) && handle->mode & MPI_MODE_RDWR;
    int64_t size = one_in(&model->dice, 6) ? 0 : roll(&model->dice, 0, model->limit);
    if (BAD_AT_PREALLOCATE && (handle->has_view || model->image.size || !size))
        preallocate = false;
    barrier(model);
    trace("handle %d: rank %d's group calls %s %ld", (int)(handle - model->handles), leader,
          preallocate ? "preallocate" : "set_size", (long)size);
    if (handle->leader[model->rank] == leader)
        MUST(preallocate ? MPI_File_preallocate(handle->file, size)
                         : MPI_File_set_size(handle->file, size));
    image_resize(&model->image, preallocate ? MAX(size, model->image.size) : size);
    barrier(model);
}

void step_sync(struct model *model, struct handle *handle)
{
    sync_handle(model, handle);
    int reader = (int)roll(&model->dice, 0, model->ranks - 1);
    if (model->handles[1].open || handle->local_sync || handle->mode & MPI_MODE_RDONLY ||
        model->unlinked || one_in(&model->dice, 2))
        return;
    barrier(model);
    trace("rank %d reads the file by POSIX", reader);
    if (reader == model->rank)
        image_compare_unguarded(&model->image, model->path);
    barrier(model);
}

void step_atomicity(struct model *model, struct handle *handle)
{
    handle->atomic = !handle->atomic && one_in(&model->dice, 2);
    trace("handle %d: set_atomicity %d", (int)(handle - model->handles), handle->atomic);
    if (takes_part(model, handle))
        MUST(MPI_File_set_atomicity(handle->file, handle->atomic));
}

static void check_view(const struct handle *handle, const struct view *view)
{
    char representation[MPI_MAX_DATAREP_STRING];
    MPI_Offset displacement;
    MPI_Datatype types[2];
    int size;
    MUST(MPI_File_get_view(handle->file, &displacement, &types[0], &types[1], representation));
    check_equal(displacement, view->displacement, "the view's displacement");
    check_equal(strcmp(representation, "native") != 0, handle->external, "\"not native\"");
    MUST(MPI_Type_size(types[0], &size));
    check_equal(size, view->etype_size, "the etype's size");
    MUST(MPI_Type_size(types[1], &size));
    check_equal(size, view->filetype.size, "the filetype's size");
    for (int i = 0; i < 2; i++)
        if (types[i] != view->etype)
            MUST(MPI_Type_free(&types[i]));
}

void step_inquire(struct model *model, struct handle *handle)
{
    const struct view *view = &handle->views[model->rank];
    int64_t offset = roll(&model->dice, 0, 1000);
    trace("handle %d: inquiries, and get_byte_offset %ld", (int)(handle - model->handles),
          (long)offset);
    if (!takes_part(model, handle))
        return;
    int value, members = 0;
    MUST(MPI_File_get_amode(handle->file, &value));
    check_equal(value, handle->mode, "the mode");
    MUST(MPI_File_get_atomicity(handle->file, &value));
    check_equal(value, handle->atomic, "the atomicity");

    MPI_Group group;
    MUST(MPI_File_get_group(handle->file, &group));
    MUST(MPI_Group_size(group, &value));
    MUST(MPI_Group_free(&group));
    for (int rank = 0; rank < model->ranks; rank++)
        members += handle->leader[rank] == handle->leader[model->rank];
    check_equal(value, members, "the group's size");

    MPI_Info info;
    MUST(MPI_File_get_info(handle->file, &info));
    MUST(MPI_Info_free(&info));
    MPI_Aint extent;
    MUST(MPI_File_get_type_extent(handle->file, view->etype, &extent));
    check_equal(extent, view->etype_size, "the etype's extent");
    check_view(handle, view);
    if (knows_positions(model, handle, model->rank)) {
        MPI_Offset place;
        struct typemap first = view_pieces(view, offset * view->etype_size, 1);
        MUST(MPI_File_get_byte_offset(handle->file, offset, &place));
        check_equal(place, first.low, "the byte offset");
        typemap_free(&first);
    }
}
