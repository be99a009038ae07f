/* Orders the ranks no more than a program on a POSIX file system has to. */
#include "tests/programs/mpi/model/model.h"

static void settle(struct model *model)
{
    model->touch_count = 0;
    model->settled_size = model->image.size;
}

void barrier(struct model *model)
{
    trace("barrier");
    MUST(MPI_Barrier(MPI_COMM_WORLD));
    settle(model);
}

static bool conflicts(const struct model *model, const struct touch *touch)
{
    for (int i = 0; i < model->touch_count; i++) {
        const struct touch *other = &model->touches[i];
        if (other->rank != touch->rank && (other->writes || touch->writes) &&
            other->low < touch->high && touch->low < other->high)
            return true;
    }
    return false;
}

void order_before(struct model *model, struct touch *touches, int count, bool call_orders)
{
    bool needed = model->touch_count + count > (int)COUNT_OF(model->touches);
    for (int i = 0; i < count; i++) {
        /* What such a read returns depends on every write that extends the file. */
        if (!touches[i].writes && touches[i].high > model->settled_size) {
            touches[i].low = MIN(touches[i].low, model->settled_size);
            touches[i].high = INT64_MAX;
        }
        needed = needed || conflicts(model, &touches[i]);
    }
    if (one_in(&model->dice, 4) || (needed && !call_orders))
        barrier(model);
    else if (call_orders)
        settle(model);
    for (int i = 0; i < count; i++)
        model->touches[model->touch_count++] = touches[i];
}

void sync_handle(struct model *model, struct handle *handle)
{
    if (!handle->open || handle->mode & MPI_MODE_RDONLY)
        return;
    trace("handle %d: sync", (int)(handle - model->handles));
    if (takes_part(model, handle))
        MUST(MPI_File_sync(handle->file));
}

void sync_barrier_sync(struct model *model)
{
    for (int i = 0; i < HANDLES; i++)
        sync_handle(model, &model->handles[i]);
    barrier(model);
    for (int i = 0; i < HANDLES; i++)
        sync_handle(model, &model->handles[i]);
}
