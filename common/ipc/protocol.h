/* The messages between a daemon and its clients, one to a packet on a SOCK_SEQPACKET Unix socket.
 *
 * A client sends one request and reads until the REPLY. While it waits, the daemon sends PROGRESS
 * several times in each `timeout`, so silence means that the daemon is stuck. A rank has one
 * connection for each staged file handle. Every request may be repeated after a reconnection. */
#pragma once

#include "common/base/error.h"
#include "common/format/stamp.h"

#include <sys/types.h>

#define PROTOCOL_MAGIC MAGIC('S', 'P', 'W', 'P')
enum { PROTOCOL_VERSION = 1, MESSAGE_MAX_FDS = 2 };

enum message_type {
    MESSAGE_REPLY = 1, /* `code` is 0 or an errno value; `text` explains */
    MESSAGE_PROGRESS,  /* `progress` */
    /* First on every connection, with `hello.timeout_ms`. The reply has `hello`, the folder's path
     * as text, and the control file's descriptor. */
    MESSAGE_HELLO,

    /* For `spillway`. `entry` is a file's "id" in the status. */
    MESSAGE_STATUS, /* the reply carries a sealed memfd that holds JSON */
    MESSAGE_PAUSE,
    MESSAGE_RESUME,
    MESSAGE_RECOVER, /* `entry`, FLAG_FORCE; text: an absolute path to write to instead, or "" */
    MESSAGE_DISCARD, /* `entry`. For both, the reply's text says what was done or lost */

    /* For processes that have no log of the file. */
    MESSAGE_OBSERVE, /* `observe`: fence a file by its inode. The reply has `observe.end` */
    MESSAGE_AWAIT,   /* `entry`: the outcome of a file closed early */

    /* For a staged handle. ATTACH or JOIN gives the connection a log. */
    MESSAGE_ATTACH,   /* `attach`, the path, the target's and its directory's descriptors */
    MESSAGE_JOIN,     /* `entry`. Both replies have `entry`, `slot` and the entry's descriptor */
    MESSAGE_REATTACH, /* `entry`, `slot` and the two descriptors, after a reconnection */
    MESSAGE_ACTIVATE, /* the ledger exists: writes may begin. May carry the node's lock on it */
    MESSAGE_SEGMENT,  /* `segment`. The reply has its real size and its descriptor, or ENOSPC */
    MESSAGE_WAKE,     /* the doorbell; has no reply */
    MESSAGE_FENCE,    /* drain all that is published */
    MESSAGE_SYNC_LOG, /* make all that is published durable in the spool */
    MESSAGE_CLOSE,    /* give up the log, and unless FLAG_NO_WAIT, wait for the drain */

    /* `account`; text: the job's id. Has no reply. The process counts as that job's for as long as
     * this connection lasts. */
    MESSAGE_ACCOUNT,

    /* For a staged handle. It carries the description that owns the node's leases, if the rank has
     * it; if not, the reply does. */
    MESSAGE_LEASES,
    MESSAGE_TYPE_END
};

enum message_flag {
    FLAG_FORCE = 1 << 0,     /* RECOVER: drain held logs */
    FLAG_NO_WAIT = 1 << 1,   /* SEGMENT, CLOSE */
    FLAG_ON_DEMAND = 1 << 2, /* HELLO reply: a job started this daemon */
    FLAG_IN_JOB = 1 << 3,    /* HELLO reply: and a scheduler will end it with that job */
    FLAG_JOINED = 1 << 4,    /* ATTACH reply: the file was already open on this node */
    FLAG_ONCLOSE = 1 << 5,   /* ATTACH: flush = onclose */
    FLAG_KEEP = 1 << 6,      /* ATTACH: discard = disable */
    FLAG_POLL = 1 << 7,      /* OBSERVE: the ledger's bell has rung; look at it now */
    FLAG_SYNC = 1 << 8,      /* FENCE: the program asked for it, so it does not count as one */
    FLAG_UNKNOWN = 1 << 9,   /* AWAIT reply: the daemon has no such entry any more */
    FLAG_EARLY = 1 << 10,    /* ATTACH: its close is not meant to wait */
    FLAG_ACCOUNTS = 1 << 11, /* HELLO reply: it takes MESSAGE_ACCOUNT */
    FLAG_BY_INODE = 1 << 14, /* HELLO reply: it knows a ledger's inode name, and keeps its lock */
    /* ATTACH: bits 16 and 17 are DRAIN_FLAGS. */
    /* HELLO reply: the daemon knows this flag. CLOSE: it comes with the two descriptors, and the
     * daemon must flush the target before the file is finished. */
    FLAG_FLUSH = 1 << 18,
    FLAG_LEASES = 1 << 19, /* HELLO reply: it takes MESSAGE_LEASES, and releases leases */
    /* HELLO reply: it runs a ledger's plan. CLOSE: the job may be about to add to one. */
    FLAG_PLANS = 1 << 21,
    FLAG_BIDS = 1 << 22, /* HELLO reply: it counts its batches, and holds them for a bidder */
};

struct attach_request {
    uint64_t open_id; /* in the reply: that of the open that was joined */
    uint64_t device, inode;
    int64_t size, mtime_ns;
    int64_t timeout_ms;
    int64_t domain_size;
    uint32_t node, nodes;
    char job[JOB_SIZE];
};

/* What is new since the process last told. */
struct account_news {
    int64_t blocked_ns;
    int64_t direct_bytes[15]; /* in the order of DIRECT_REASONS */
};

struct message {
    uint32_t magic;
    uint16_t version;
    uint16_t type;
    uint32_t flags;
    int32_t code;
    uint64_t entry;
    uint64_t slot;
    union {
        struct {
            int64_t timeout_ms;
            int64_t pid;
        } hello;
        struct {
            int64_t pending_bytes;
            int64_t drained_bytes;
        } progress;
        struct {
            uint64_t device, inode;
            int64_t start, end;
        } observe;
        struct {
            uint64_t sequence;
            int64_t size;
        } segment;
        struct attach_request attach;
        struct account_news account;
    };
    char text[PATH_MAX]; /* sent up to its NUL */
};

/* Descriptors that travel with a message. The receiver owns them. */
struct message_fds {
    int count;
    int fd[MESSAGE_MAX_FDS];
};

/* Clears all but the unused part of the text. */
void message_init(struct message *message, enum message_type type);
/* Checks a packet of `size` bytes that lies in `message`, without regard to its meaning. */
int message_check(const struct message *message, size_t size, struct error *error);

/* Neither waits. `fds` may be NULL when sending. */
int message_send(int socket, const struct message *message, const struct message_fds *fds);
/* Fails with EAGAIN if there is no packet, ECONNRESET at the end, and EPROTO for a bad one. Even
 * then `fds` may hold descriptors, since closing one can block on its file server. */
int message_receive(int socket, struct message *message, struct message_fds *fds,
                    struct error *error);
void message_fds_close(struct message_fds *fds);
/* Any packet, likewise. Returns its whole size, 0 at the end, or -1 with errno set. */
ssize_t packet_receive(int socket, void *data, size_t room, struct message_fds *fds);

/* A socket is named by a directory and a name in it, so that its path may have any length. Both
 * return a nonblocking, close-on-exec descriptor, or -1 with errno set. Neither waits. */
int socket_connect(int directory, const char *name);
/* Replaces a socket that is already there. */
int socket_listen(int directory, const char *name);
