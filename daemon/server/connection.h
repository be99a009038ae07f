/* The daemon's side of a client. It has at most one request that waits. */
#pragma once

#include "daemon/file/file.h"

enum wait {
    WAIT_NONE,
    WAIT_FENCE,    /* for a ticket */
    WAIT_OUTCOME,  /* for a ticket and, if no handle is left, for the ledger's last word */
    WAIT_LOG_SYNC, /* for a ticket of the other kind */
    WAIT_POSTED,   /* for the node's first page */
    WAIT_COPY,
    WAIT_GONE,
    WAIT_ROOM, /* for a segment; listed in the server, not in the file */
};

struct connection {
    struct server *server;
    int socket;
    uv_poll_t poll;
    uv_timer_t timer;     /* the patience for HELLO, then the heartbeat of a wait */
    int open_handles;     /* of libuv */
    int64_t heartbeat_ms; /* 0 before HELLO */

    struct file *file; /* whose log it has, or NULL */
    uint32_t slot;

    enum wait wait;
    struct file *awaited;
    TAILQ_ENTRY(connection) link;
    uint64_t ticket;
    uint64_t sequence; /* of the segment wanted */
    int64_t size;      /* of that segment; for the other waits, a figure for the reply */
    bool tell;         /* the reply should say what was done */
};

/* Takes the socket. */
void connection_accept(struct server *server, int socket);
/* Ends the wait, if any. `fd` may be -1, and stays the caller's. */
void connection_reply(struct connection *connection, struct message *reply, int fd);
/* Replies with the outcome: `error` may be NULL for success. */
void connection_verdict(struct connection *connection, const struct error *error);
void connection_wait(struct connection *connection, enum wait wait, struct file *file);
/* Gives up the connection's log. */
void connection_detach(struct connection *connection);

/* waiters.c */
void waiters_answer(struct file *file);
void waiters_answer_copy(struct file *file, const struct error *error);

/* requests.c. Returns -1 if the request is refused; otherwise it has been or will be answered. It
 * sets to -1 the descriptors that it takes. */
int request_serve(struct connection *connection, const struct message *request,
                  struct message_fds *fds, struct error *error);
/* commands.c: the requests of `spillway`, likewise. */
int command_serve(struct connection *connection, const struct message *request,
                  struct error *error);
