/* Plans a read or a write for all ranks, orders it, and enters it in the model. */
#include "tests/programs/mpi/model/faults.h"
#include "tests/programs/mpi/model/transfer.h"

#include <stdlib.h>

struct plan {
    struct form form;
    bool forwarded;
    bool one_group;
    /* In a regular access, all ranks roll the same offset and size, as in most programs. */
    bool regular;
    struct dice regular_dice;
    struct transfer transfers[MAX_RANKS];
};

static bool is_collective(struct form form)
{
    return form.manner >= COLLECTIVE;
}

static struct form choose_form(struct model *model, const struct handle *handle)
{
    static const enum manner manners[] = {ALONE,      ALONE,      NONBLOCKING,
                                          COLLECTIVE, COLLECTIVE, COLLECTIVE,
                                          COLLECTIVE, SPLIT,      NONBLOCKING_COLLECTIVE};
    struct dice *dice = &model->dice;
    bool usable = mpi_can_use_views(model, handle);
    struct form form = {.writes = !one_in(dice, 3) || !usable};
    form.manner = PICK(dice, manners);
    if (handle->external) /* The other forms convert nothing, or crash. */
        form.manner = one_in(dice, 2) ? ALONE : COLLECTIVE;
    else if (model->bids && !one_in(dice, 8))
        form.manner = ALONE;
    form.large = one_in(dice, 3);
    form.place = one_in(dice, 2) ? AT_OFFSET : AT_POINTER;
    if (handle->mode & (MPI_MODE_RDONLY | MPI_MODE_WRONLY))
        form.writes = handle->mode & MPI_MODE_WRONLY;
    if (one_in(dice, 5) && handle->same_views && usable && mpi_can_share_pointer(model, handle) &&
        form.manner != NONBLOCKING_COLLECTIVE)
        form.place = AT_SHARED;
    return form;
}

/* Moving a type to an absolute address nests it one level deeper. */
static bool may_move(const struct typemap *map, int count, unsigned without)
{
    struct typemap moved = typemap_at_address(map, NULL, count);
    bool may = !(moved.traits & without);
    typemap_free(&moved);
    return may;
}

/* Sets the memory type and count, for at most `room` etypes. */
static void choose_memory(const struct handle *handle, const struct plan *plan, struct dice *dice,
                          int64_t room, struct transfer *transfer)
{
    const struct view *view = &handle->views[0];
    unsigned without = plan->forwarded ? BAD_IN_FORWARDED_MEMORY : 0;
    int64_t bytes = room * view->etype_size;
    transfer->wants_status = !one_in(dice, 4);
    for (int tries = handle->external || one_in(dice, 3) ? 0 : 3; tries > 0; tries--) {
        struct type_rules rules = {view->etype, (int)roll(dice, 0, 3), without};
        if (view->etype == MPI_BYTE && one_in(dice, 2))
            rules.leaf = MPI_DATATYPE_NULL;
        struct typemap map =
            bytes > 256 * KIB ? typemap_strided(view->etype, 3, 1000, (int)roll(dice, 1000, 1003))
                              : typemap_random(dice, rules);
        int64_t count = map.size ? bytes / map.size : 2;
        count = MIN(count, 8 * MIB / (llabs(map.extent) + 1));
        count = MIN(count, 4000 / (map.count + 1));
        if (count && typemap_is_disjoint(&map, count)) {
            transfer->memory = map;
            transfer->count = (int)count;
            transfer->from_bottom = one_in(dice, 6) && may_move(&map, (int)count, without);
            return;
        }
        typemap_free(&map);
    }
    transfer->memory = typemap_named(view->etype);
    transfer->count = (int)room;
}

/* Whether this rank's bytes meet an earlier rank's in a way that MPI gets wrong. Writes that
 * overlap within a call are undefined, and an independent one also rewrites the holes of its span.
 */
static bool clashes(const struct plan *plan, int last_rank)
{
    struct typemap all = {0};
    if (!plan->forwarded ||
        !(plan->form.writes || (is_collective(plan->form) && BAD_AT_OVERLAPPING_READS)))
        return false;
    for (int rank = 0; rank <= last_rank; rank++) {
        const struct typemap *pieces = &plan->transfers[rank].pieces;
        if (is_collective(plan->form) && plan->one_group)
            typemap_add(&all, pieces, 0, 1);
        else if (pieces->size)
            typemap_add_piece(&all, pieces->low, pieces->high - pieces->low);
    }
    bool disjoint = typemap_is_disjoint(&all, 1);
    typemap_free(&all);
    return !disjoint;
}

static void choose_transfer(struct model *model, struct handle *handle, struct plan *plan, int rank)
{
    struct transfer *transfer = &plan->transfers[rank];
    const struct view *view = &handle->views[rank];
    struct dice dice = plan->regular ? plan->regular_dice : (struct dice){roll_bits(&model->dice)};
    bool past_end = plan->form.place == AT_OFFSET && one_in(&dice, 10) &&
                    !(BAD_AT_NONBLOCKING_PAST_END &&
                      (form_is_nonblocking(plan->form) || plan->form.manner == SPLIT));
    int64_t end = plan->form.writes || past_end ? model->limit : model->image.size;
    int64_t etypes = view_bytes_below(view, end) / view->etype_size;
    int64_t *pointer = plan->form.place == AT_POINTER  ? &handle->pointer[rank]
                       : plan->form.place == AT_SHARED ? &handle->shared[handle->leader[rank]]
                                                       : NULL;
    /* Shares, not numbers, so that a regular access is alike in views of slightly unlike length. */
    int64_t usual = plan->regular ? MIN(etypes, end / view->etype_size / model->ranks) : etypes;
    transfer->offset = pointer ? *pointer : usual * roll(&dice, 0, 999) / 1000;
    int64_t most = MIN(usual, model->limit / view->etype_size / (one_in(&dice, 3) ? 64 : 4));
    int64_t room = one_in(&dice, 12) ? 0 : 1 + most * roll(&dice, 0, 999) / 1000;
    if (plan->regular && handle->same_views && !pointer)
        transfer->offset += rank * room;
    room = MAX(MIN(room, etypes - transfer->offset), 0);

    choose_memory(handle, plan, &dice, room, transfer);
    transfer->active = true;
    transfer->pieces = view_pieces(view, transfer->offset * view->etype_size,
                                   transfer->count * transfer->memory.size);
    if (clashes(plan, rank)) {
        transfer->from_bottom = false;
        typemap_free(&transfer->pieces);
        transfer->count = 0;
    }
    if (pointer)
        *pointer += transfer->pieces.size / view->etype_size;
}

static void choose_transfers(struct model *model, struct handle *handle, struct plan *plan)
{
    struct dice *dice = &model->dice;
    /* Ranks that race for the shared pointer would get offsets that no model can know. */
    bool one_rank = one_in(dice, 2) || plan->form.place == AT_SHARED;
    int chosen = (int)roll(dice, 0, model->ranks - 1);
    plan->regular = one_in(dice, 2);
    plan->regular_dice.state = roll_bits(dice);
    for (int rank = 0; rank < model->ranks; rank++)
        if (handle->leader[rank] != NOBODY &&
            (is_collective(plan->form) || rank == chosen || (!one_rank && !one_in(dice, 4))))
            choose_transfer(model, handle, plan, rank);
}

/* The file's bytes between the first and the last of all ranks'. */
static struct touch whole_span(const struct model *model, const struct plan *plan)
{
    struct touch span = {.low = INT64_MAX};
    for (int rank = 0; rank < model->ranks; rank++) {
        const struct typemap *pieces = &plan->transfers[rank].pieces;
        if (pieces->size) {
            span.low = MIN(span.low, pieces->low);
            span.high = MAX(span.high, pieces->high);
        }
    }
    return span;
}

static void order(struct model *model, const struct handle *handle, const struct plan *plan)
{
    struct touch touches[MAX_RANKS];
    int count = 0;
    for (int rank = 0; rank < model->ranks; rank++) {
        const struct typemap *pieces = &plan->transfers[rank].pieces;
        struct touch touch = {.low = pieces->low, .high = pieces->high};
        /* In MPI's collective calls, any rank may act for the others, and rewrite holes. */
        if (plan->forwarded && is_collective(plan->form))
            touch = whole_span(model, plan);
        touch.rank = rank;
        touch.writes = plan->form.writes;
        if (touch.low < touch.high)
            touches[count++] = touch;
    }
    bool call_orders = plan->form.manner == COLLECTIVE && plan->form.place != AT_SHARED &&
                       handle->spans_world && !forwards_writes(model, handle);
    if (plan->form.place == AT_SHARED)
        barrier(model);
    order_before(model, touches, count, call_orders);
}

static void enter_write(struct model *model, const struct plan *plan)
{
    uint64_t salt = roll_bits(&model->dice);
    struct touch span = whole_span(model, plan);
    /* Past the end, Spillway may leave a hole in their place. */
    if (plays_group(model, "zeros") && salt % (span.low >= model->image.size ? 2 : 16) == 0) {
        trace("    all zeros");
        salt = SALT_OF_ZEROS;
    }
    for (int rank = 0; rank < model->ranks; rank++) {
        const struct typemap *pieces = &plan->transfers[rank].pieces;
        for (int64_t i = 0; i < pieces->count; i++)
            image_write(&model->image, pieces->pieces[i], salt);
    }
    if (plan->forwarded)
        image_blur(&model->image, span.low, span.high);
}

static void trace_plan(const struct model *model, const struct handle *handle,
                       const struct plan *plan)
{
    form_trace(plan->form, (int)(handle - model->handles));
    for (int rank = 0; rank < model->ranks; rank++) {
        const struct transfer *transfer = &plan->transfers[rank];
        if (transfer->active)
            trace("    rank %d: offset %ld, file %ld..%ld in %ld, %d of %s%s", rank,
                  (long)transfer->offset, (long)transfer->pieces.low, (long)transfer->pieces.high,
                  (long)transfer->pieces.count, transfer->count, transfer->memory.text,
                  transfer->from_bottom ? " from MPI_BOTTOM" : "");
    }
}

void step_access(struct model *model, struct handle *handle)
{
    struct plan plan = {.form = choose_form(model, handle), .one_group = handle->spans_world};
    struct form form = plan.form;
    plan.forwarded =
        !form.writes || (form.place == AT_SHARED && !is_collective(form)) ||
        (form.manner == NONBLOCKING_COLLECTIVE && may_forward_nonblocking(model, handle)) ||
        forwards_writes(model, handle);
    if (plan.forwarded && !mpi_can_use_views(model, handle))
        return;
    choose_transfers(model, handle, &plan);

    bool synced = handle->needs_syncs && !plan.forwarded &&
                  (form.manner != COLLECTIVE || !handle->spans_world);
    if (synced)
        sync_barrier_sync(model);
    order(model, handle, &plan);
    trace_plan(model, handle, &plan);
    if (form.writes)
        enter_write(model, &plan);
    if (plan.transfers[model->rank].active)
        transfer_run(model, handle, form, &plan.transfers[model->rank]);
    if (one_in(&model->dice, 2))
        check_pointer(model, handle);
    if (synced)
        sync_barrier_sync(model);
    else if (form.place == AT_SHARED)
        barrier(model);
    for (int rank = 0; rank < model->ranks; rank++) {
        typemap_free(&plan.transfers[rank].memory);
        typemap_free(&plan.transfers[rank].pieces);
    }
}
