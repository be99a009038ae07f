/* The daemon's side of a client, and its replies. It has at most one request that waits. */
#pragma once

#include "common/ipc/protocol.h"
#include "daemon/file/waiters.h"
#include "daemon/server/server.h"

struct connection {
    struct server *server;
    int socket;
    uv_poll_t poll;
    uv_timer_t timer;     /* the patience for HELLO, then the heartbeat of a wait */
    int open_handles;     /* of libuv */
    int64_t heartbeat_ms; /* 0 before HELLO */

    struct file *file; /* whose log it has, or NULL */
    uint32_t slot;
    struct member member;

    struct waiter waiter;
    uint64_t wanted_sequence; /* of a segment */
    int64_t wanted_size;
};

/* Ends the wait, if any. `fd` may be -1, and stays the caller's. */
void connection_reply(struct connection *connection, struct message *reply, int fd);
/* Replies with the outcome: `error` may be NULL for success. */
void connection_verdict(struct connection *connection, const struct error *error);
/* Leaves the reply to the file, and sends heartbeats until then. */
void connection_wait(struct connection *connection, enum wait_kind kind, struct file *file);

/* Gives the connection a log, and takes it away. Both wake the file. */
void connection_attach(struct connection *connection, struct file *file, uint32_t slot);
void connection_detach(struct connection *connection);
