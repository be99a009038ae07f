/* Senders push packets of runs and bytes, and receivers log them as they come; the daemon sorts and
 * merges later. A packet is answered once it is logged, and buffers are few, so no rank is flooded.
 *
 * In general nobody knows how many packets to expect: a rank enters a nonblocking barrier when its
 * own have been answered, and keeps receiving until that barrier ends. But a call within one domain
 * has one owner, which knows how many bytes will come. It needs no collective. */
#include "interpose/file/exchange.h"

#include <stdlib.h>
#include <string.h>

enum { PACKETS = 8, PACKET_PAYLOAD = 512 * 1024, TAG = 1, ANSWER_TAG = 2 };

/* On the wire: the bytes, padded to 8; the runs; their count. */
enum { PACKET_SIZE = PACKET_PAYLOAD + STREAM_MAX_RUNS * sizeof(struct run) + sizeof(int64_t) };

struct packet {
    enum { PACKET_FREE, PACKET_FILLING, PACKET_SENT } state;
    uint32_t node;
    MPI_Request sending, answering;
    struct error answer; /* nothing is sent of one that is good */
    int64_t size, count;
    struct run runs[STREAM_MAX_RUNS];
    _Alignas(8) char wire[PACKET_SIZE];
};

struct exchange {
    struct exchange_call call;
    struct error error; /* the first; the exchange goes on to its end regardless */
    /* Runs for this node that follow each other in memory, and are logged from there. */
    struct parcel own;
    int64_t own_size;
    struct run own_runs[STREAM_MAX_RUNS];
    /* Not the handle's, which another thread may use while this one waits. */
    char gathered[STREAM_GATHER_SIZE];
    struct packet packets[PACKETS];
    _Alignas(8) char received[PACKET_SIZE];
};

struct exchange *exchange_new(void)
{
    return calloc(1, sizeof(struct exchange));
}

void exchange_free(struct exchange *exchange)
{
    free(exchange);
}

static void log_parcel(struct exchange *exchange, const struct parcel *parcel)
{
    if (!exchange->error.code && parcel->count > 0)
        (void)exchange->call.log(exchange->call.context, parcel, &exchange->error);
}

static bool receive(struct exchange *exchange)
{
    int found = 0, size = 0;
    MPI_Message message;
    MPI_Status status;
    MPI_Request request;
    struct team *team = exchange->call.team;
    PMPI_Improbe(MPI_ANY_SOURCE, TAG, team->comm, &found, &message, &status);
    if (!found)
        return false;
    PMPI_Get_count(&status, MPI_BYTE, &size);
    PMPI_Imrecv(exchange->received, PACKET_SIZE, MPI_BYTE, &message, &request);
    team_wait(team, &request);
    const int64_t *count = (const int64_t *)(exchange->received + size) - 1;
    struct parcel parcel = {(const struct run *)count - *count, (int)*count, exchange->received};
    log_parcel(exchange, &parcel);
    PMPI_Isend(&exchange->error, exchange->error.code ? sizeof exchange->error : 0, MPI_BYTE,
               status.MPI_SOURCE, ANSWER_TAG, team->comm, &request);
    team_wait(team, &request);
    if (exchange->call.arrived)
        *exchange->call.arrived += (uint64_t)parcel_bytes(&parcel);
    return true;
}

/* Others' packets are taken in between, so that their senders need not wait. */
static void log_own(struct exchange *exchange)
{
    log_parcel(exchange, &exchange->own);
    if (exchange->own_size >= PACKET_PAYLOAD)
        receive(exchange);
    exchange->own.count = 0;
    exchange->own_size = 0;
}

static void send_packet(struct exchange *exchange, struct packet *packet)
{
    const struct team *team = exchange->call.team;
    size_t at = (size_t)(packet->size + 7) & ~(size_t)7;
    size_t runs = (size_t)packet->count * sizeof *packet->runs;
    memcpy(packet->wire + at, packet->runs, runs);
    memcpy(packet->wire + at + runs, &packet->count, sizeof packet->count);
    int peer = team_peer(team, packet->node);
    PMPI_Isend(packet->wire, (int)(at + runs + sizeof packet->count), MPI_BYTE, peer, TAG,
               team->comm, &packet->sending);
    packet->answer.code = 0;
    PMPI_Irecv(&packet->answer, sizeof packet->answer, MPI_BYTE, peer, ANSWER_TAG, team->comm,
               &packet->answering);
    packet->state = PACKET_SENT;
    *exchange->call.sent_bytes += packet->size;
}

/* Returns how many packets are still on their way. */
static int reap(struct exchange *exchange)
{
    int sent = 0;
    for (struct packet *packet = exchange->packets; packet < exchange->packets + PACKETS;
         packet++) {
        int done = 0;
        if (packet->state == PACKET_SENT)
            PMPI_Test(&packet->answering, &done, MPI_STATUS_IGNORE);
        if (done) {
            team_wait(exchange->call.team, &packet->sending);
            if (packet->answer.code && !exchange->error.code)
                exchange->error = packet->answer;
            packet->state = PACKET_FREE;
        }
        sent += packet->state == PACKET_SENT;
    }
    return sent;
}

static void serve(struct exchange *exchange, struct patience *patience)
{
    if (receive(exchange))
        *patience = (struct patience){0};
    else
        team_pause(exchange->call.team, patience);
}

/* The packet being filled for the node. If all are in use, the fullest goes off. */
static struct packet *packet_for(struct exchange *exchange, uint32_t node)
{
    for (struct patience patience = {0};; serve(exchange, &patience)) {
        struct packet *spare = NULL, *fullest = NULL;
        int sent = 0;
        for (struct packet *packet = exchange->packets; packet < exchange->packets + PACKETS;
             packet++) {
            if (packet->state == PACKET_FILLING && packet->node == node)
                return packet;
            if (packet->state == PACKET_FILLING && (!fullest || packet->size > fullest->size))
                fullest = packet;
            if (packet->state == PACKET_FREE && !spare)
                spare = packet;
            sent += packet->state == PACKET_SENT;
        }
        if (spare) {
            spare->state = PACKET_FILLING;
            spare->node = node;
            spare->size = spare->count = 0;
            return spare;
        }
        if (sent == 0)
            send_packet(exchange, fullest);
        reap(exchange);
    }
}

/* Takes as much of the run from byte `from` on as lies in one domain and fits. Returns how much. */
static int64_t forward_slice(struct exchange *exchange, const struct run *run, int64_t from,
                             const char *bytes)
{
    const struct pending_map *map = exchange->call.map;
    int64_t offset = run_offset_of(run, from);
    int64_t rest = map->domains.size - offset % map->domains.size;
    int64_t to = run_bytes_below(run, offset + MIN(rest, INT64_MAX - offset));
    uint32_t node = pending_owner(map, offset);
    if (node == exchange->call.team->node) {
        struct run slice = run_slice(run, from, MIN(to, from + PACKET_PAYLOAD));
        if (exchange->own.count == STREAM_MAX_RUNS || exchange->own_size >= PACKET_PAYLOAD)
            log_own(exchange);
        if (exchange->own.count == 0)
            exchange->own.bytes = bytes;
        exchange->own_runs[exchange->own.count++] = slice;
        exchange->own_size += run_bytes(&slice);
        return run_bytes(&slice);
    }
    log_own(exchange);
    struct packet *packet = packet_for(exchange, node);
    struct run slice = run_slice(run, from, MIN(to, from + PACKET_PAYLOAD - packet->size));
    memcpy(packet->wire + packet->size, bytes, (size_t)run_bytes(&slice));
    packet->runs[packet->count++] = slice;
    packet->size += run_bytes(&slice);
    if (packet->size == PACKET_PAYLOAD || packet->count == STREAM_MAX_RUNS) {
        send_packet(exchange, packet);
        receive(exchange);
        reap(exchange);
    }
    return run_bytes(&slice);
}

static void distribute(struct exchange *exchange, const struct parcel *parcel)
{
    const char *bytes = parcel->bytes;
    for (const struct run *run = parcel->runs; run < parcel->runs + parcel->count; run++) {
        for (int64_t from = 0; from < run_bytes(run);)
            from += forward_slice(exchange, run, from, bytes + from);
        bytes += run_bytes(run);
    }
    log_own(exchange);
}

static void serve_to_the_end(struct exchange *exchange)
{
    const struct exchange_call *call = &exchange->call;
    struct patience patience = {0};
    while (reap(exchange) > 0)
        serve(exchange, &patience);
    if (call->one_domain) {
        while (call->arrived && *call->arrived < call->awaited)
            serve(exchange, &patience);
        return;
    }
    MPI_Request barrier;
    PMPI_Ibarrier(call->team->comm, &barrier);
    for (int done = 0; PMPI_Test(&barrier, &done, MPI_STATUS_IGNORE), !done;)
        serve(exchange, &patience);
}

int exchange_run(struct exchange *exchange, struct exchange_call call, struct stream *stream,
                 struct error *error)
{
    exchange->call = call;
    exchange->error.code = 0;
    exchange->own.runs = exchange->own_runs;
    stream->gathered = exchange->gathered;
    for (struct parcel parcel; stream_next(stream, &parcel);) {
        mark_count(call.mark, &parcel);
        distribute(exchange, &parcel);
    }
    for (struct packet *packet = exchange->packets; packet < exchange->packets + PACKETS; packet++)
        if (packet->state == PACKET_FILLING)
            send_packet(exchange, packet);
    serve_to_the_end(exchange);
    if (!exchange->error.code)
        return 0;
    call.mark->spoiled = true;
    *error = exchange->error;
    return -1;
}
