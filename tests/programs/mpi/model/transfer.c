#include "tests/programs/mpi/model/transfer.h"
#include "tests/programs/mpi/model/faults.h"

#include <stdlib.h>
#include <string.h>

enum { FILLER = 0xA5, MARGIN = 64 };

/* The memory around a transfer's bytes, as it should be afterwards. */
struct area {
    int64_t low; /* relative to the buffer's address */
    int64_t size;
    unsigned char *bytes;
    unsigned char *known;
};

static unsigned char *filled(int64_t size, int value)
{
    return memset(must_allocate(NULL, size), value, (size_t)size);
}

static struct area expect(const struct image *image, const struct transfer *transfer)
{
    const struct typemap *file = &transfer->pieces;
    unsigned char *bytes = must_allocate(NULL, file->size),
                  *known = must_allocate(NULL, file->size);
    for (int64_t i = 0, at = 0; i < file->count; at += file->pieces[i++].length)
        image_read(image, file->pieces[i], bytes + at, known + at);

    struct typemap memory = {0};
    typemap_add(&memory, &transfer->memory, 0, transfer->count);
    struct area area = {.low = memory.low - MARGIN, .size = memory.high - memory.low + 2 * MARGIN};
    area.bytes = filled(area.size, FILLER);
    area.known = filled(area.size, 0xFF);
    for (int64_t i = 0, at = 0; i < memory.count; at += memory.pieces[i++].length) {
        struct piece piece = memory.pieces[i];
        memcpy(area.bytes + piece.offset - area.low, bytes + at, (size_t)piece.length);
        memcpy(area.known + piece.offset - area.low, known + at, (size_t)piece.length);
    }
    typemap_free(&memory);
    free(bytes);
    free(known);
    return area;
}

static void check_memory(const struct area *area, const unsigned char *memory)
{
    if (memcmp(memory, area->bytes, (size_t)area->size) == 0)
        return;
    for (int64_t at = 0; at < area->size; at++)
        if ((memory[at] ^ area->bytes[at]) & area->known[at])
            fail("the buffer has 0x%02x at %ld, not 0x%02x", memory[at], (long)(at + area->low),
                 area->bytes[at]);
}

static void check_status(const struct model *model, const struct transfer *transfer,
                         MPI_Datatype type, const MPI_Status *status)
{
    int count;
    /* Both libraries count bytes past the end of the file in most forms of read. */
    if (transfer->pieces.high > model->image.size || !transfer->pieces.size)
        return;
    MUST(MPI_Get_count(status, type, &count));
    check_equal(count, transfer->from_bottom ? 1 : transfer->count, "the count in the status");
}

void transfer_run(const struct model *model, const struct handle *handle, struct form form,
                  const struct transfer *transfer)
{
    struct area area = expect(&model->image, transfer);
    unsigned char *memory = filled(area.size, FILLER);
    if (form.writes)
        memcpy(memory, area.bytes, (size_t)area.size);
    struct arguments arguments = {handle->file, transfer->offset,
                                  (void *)((intptr_t)memory - area.low), transfer->count,
                                  transfer->memory.type};
    struct typemap absolute = {0};
    if (transfer->from_bottom) {
        absolute = typemap_at_address(&transfer->memory, arguments.buffer, transfer->count);
        arguments =
            (struct arguments){handle->file, transfer->offset, MPI_BOTTOM, 1, absolute.type};
    }
    if (BAD_AT_POINTER_AFTER_UNSIEVED_READ && handle->unsieved && forwards_all(model, handle) &&
        form.place == AT_POINTER)
        MUST(MPI_File_seek(handle->file, transfer->offset, MPI_SEEK_SET));
    MPI_Status status;
    memset(&status, 0x55, sizeof(status));
    form_call(form, arguments, transfer->wants_status ? &status : MPI_STATUS_IGNORE);
    check_memory(&area, memory);
    if (transfer->wants_status)
        check_status(model, transfer, arguments.type, &status);
    /* Whatever still points into the buffer must show. */
    explicit_bzero(memory, (size_t)area.size);
    typemap_free(&absolute);
    free(memory);
    free(area.bytes);
    free(area.known);
}
