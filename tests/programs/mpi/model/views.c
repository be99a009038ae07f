#include "tests/programs/mpi/model/faults.h"

static void set_plain(struct view *view, MPI_Datatype etype, int64_t displacement)
{
    *view = (struct view){displacement, etype, 0, typemap_named(etype)};
    view->etype_size = view->filetype.size;
}

void views_reset(struct model *model, struct handle *handle)
{
    for (int rank = 0; rank < model->ranks; rank++)
        set_plain(&handle->views[rank], MPI_BYTE, 0);
    handle->same_views = true;
}

void views_free(struct model *model, struct handle *handle)
{
    for (int rank = 0; rank < model->ranks; rank++)
        typemap_free(&handle->views[rank].filetype);
}

int64_t view_bytes_below(const struct view *view, int64_t offset)
{
    const struct typemap *map = &view->filetype;
    int64_t bytes = 0;
    for (int64_t i = 0; i < map->count; i++) {
        int64_t past = offset - view->displacement - map->pieces[i].offset;
        if (past > 0)
            bytes += past / map->extent * map->pieces[i].length +
                     MIN(past % map->extent, map->pieces[i].length);
    }
    return bytes;
}

struct typemap view_pieces(const struct view *view, int64_t from, int64_t size)
{
    const struct typemap *map = &view->filetype;
    struct typemap pieces = {0};
    if (!size)
        return pieces;
    if (map->size == map->extent) {
        typemap_add_piece(&pieces, view->displacement + map->low + from, size);
        return pieces;
    }
    int64_t skip = from % map->size;
    for (int64_t tile = from / map->size; pieces.size < size; tile++) {
        for (int64_t i = 0; i < map->count && pieces.size < size; i++) {
            struct piece piece = map->pieces[i];
            if (skip < piece.length)
                typemap_add_piece(&pieces,
                                  view->displacement + tile * map->extent + piece.offset + skip,
                                  MIN(piece.length - skip, size - pieces.size));
            skip = MAX(skip - piece.length, 0);
        }
    }
    return pieces;
}

static struct typemap random_filetype(struct model *model, struct dice *dice, MPI_Datatype etype,
                                      unsigned without)
{
    for (;;) {
        struct type_rules rules = {etype, (int)roll(dice, 1, 3), without};
        if (etype == MPI_BYTE && one_in(dice, 2))
            rules.leaf = MPI_DATATYPE_NULL;
        struct typemap map = typemap_random(dice, rules);
        if (typemap_ascends(&map) && map.extent <= model->limit / 2 &&
            (map.size || one_in(dice, 8)))
            return map;
        typemap_free(&map);
    }
}

/* The ranks take blocks in turn, as most programs' do. */
static void choose_interleaved(struct model *model, struct handle *handle, MPI_Datatype etype)
{
    static const int64_t big_blocks[] = {4 * KIB, 47008, 256 * KIB, MIB, MIB + 4104};
    struct dice *dice = &model->dice;
    int64_t unit = handle->views[0].etype_size;
    int64_t most = one_in(dice, 2) ? 8 : model->limit / unit / model->ranks / 4;
    int length = (int)(model->big ? PICK(dice, big_blocks) / unit : roll(dice, 1, most));
    int count = (int)roll(dice, 1, 3), stride = length * model->ranks + one_in(dice, 4);
    int turn = (int)roll(dice, 0, model->ranks - 1);
    for (int rank = 0; rank < model->ranks; rank++) {
        struct view *view = &handle->views[rank];
        view->displacement += (rank + turn) % model->ranks * unit * length;
        typemap_free(&view->filetype);
        view->filetype = typemap_strided(etype, count, length, stride);
    }
}

static void choose_random(struct model *model, struct handle *handle, MPI_Datatype etype)
{
    unsigned without = BAD_IN_ANY_VIEW;
    if (one_in(&model->dice, 2) || forwards_writes(model, handle))
        without |= BAD_IN_FORWARDED_VIEW;
    struct dice same = {roll_bits(&model->dice)};
    for (int rank = 0; rank < model->ranks; rank++) {
        struct view *view = &handle->views[rank];
        struct dice dice = handle->same_views ? same : (struct dice){roll_bits(&model->dice)};
        view->displacement += roll(&dice, 0, 64);
        typemap_free(&view->filetype);
        view->filetype = random_filetype(model, &dice, etype, without);
    }
}

static void choose_views(struct model *model, struct handle *handle)
{
    const MPI_Datatype etypes[] = {MPI_BYTE, MPI_BYTE, MPI_SHORT, MPI_INT, MPI_DOUBLE};
    struct dice *dice = &model->dice;
    handle->external = one_in(dice, 25);
    MPI_Datatype etype = handle->external ? MPI_BYTE : PICK(dice, etypes);
    int64_t displacement = one_in(dice, 2) ? 0 : roll(dice, 0, model->limit / 4);
    views_free(model, handle);
    for (int rank = 0; rank < model->ranks; rank++)
        set_plain(&handle->views[rank], etype, displacement);
    handle->same_views = true;
    if (one_in(dice, 6))
        return;
    if (model->big || handle->external || one_in(dice, 3)) {
        handle->same_views = false;
        choose_interleaved(model, handle, etype);
    } else {
        handle->same_views = one_in(dice, 2);
        choose_random(model, handle, etype);
    }
}

void step_set_view(struct model *model, struct handle *handle)
{
    choose_views(model, handle);
    handle->has_view = true;
    const char *representation = handle->external ? "external32" : "native";
    trace("handle %d: set_view, %s, etype of %d", (int)(handle - model->handles), representation,
          (int)handle->views[0].etype_size);
    for (int rank = 0; rank < model->ranks; rank++) {
        handle->pointer[rank] = handle->shared[rank] = 0;
        if (handle->leader[rank] != NOBODY)
            trace("    rank %d: at %ld, %s", rank, (long)handle->views[rank].displacement,
                  handle->views[rank].filetype.text);
    }
    struct view *view = &handle->views[model->rank];
    if (takes_part(model, handle))
        MUST(MPI_File_set_view(handle->file, view->displacement, view->etype, view->filetype.type,
                               representation, MPI_INFO_NULL));
    if (one_in(&model->dice, 2) && view->filetype.derived) {
        MUST(MPI_Type_free(&view->filetype.type));
        view->filetype.derived = false;
    }
}
