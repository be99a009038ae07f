/* Finding the daemon, starting it on demand, and asking it things. The library and the command
 * share this, so they always pick the same daemon. Nothing here is thread-safe for one client. */
#pragma once

#include "common/config/settings.h"
#include "common/ipc/protocol.h"

/* Where a daemon is reached. */
struct place {
    bool service;
    char path[PATH_MAX]; /* the service's socket, or else a folder */
};

/* A job's own spool if it names one and may; else the service if it runs; else the configured
 * spool. Connects to nothing and makes nothing. */
int place_choose(const struct settings *settings, struct place *place, struct error *error);
/* Before staging there: in a job, moves to that job's own folder (job_folder.h). */
int place_claim(struct place *place, int64_t timeout_ms, struct error *error);

/* The running service holds flock(LOCK_EX) on the file "SOCKET.lock", mode 0644, which holds
 * "PID\nSPOOL\n". The file stays while the service restarts. A user's folder is "SPOOL/user-UID".
 */
#define SERVICE_LOCK_SUFFIX ".lock"
#define SERVICE_FOLDER_FORMAT "user-%u"
/* SPOOL is the configured spool, or this folder in it if others may write there, as in /var/tmp. */
#define SERVICE_SHARED_NAME "spillway-service"

struct service {
    pid_t pid;
    char spool[PATH_MAX];
};

/* Whether the service on `socket` runs. Starts no daemon. */
bool service_find(const char *socket, struct service *service);

struct client {
    struct place place;
    int64_t timeout_ms; /* how long the daemon may stay silent */
    /* May be NULL. Called about once a millisecond during a wait, with the last PROGRESS of that
     * wait or NULL. */
    void (*tick)(void *context, const struct message *progress);
    void *context;

    int socket; /* -1 when not connected */
    /* From the daemon's HELLO: */
    uint32_t flags;
    pid_t pid;
    char folder[PATH_MAX];
    int control; /* descriptor of the control file, or -1; the caller may take it */
};

void client_init(struct client *client, const struct place *place, int64_t timeout_ms);

enum client_start {
    CLIENT_IF_RUNNING, /* fail at once with ECONNREFUSED if neither daemon nor keeper is there */
    CLIENT_START,      /* start them in a folder, or wait for the service to come back */
};

/* Connects and says HELLO, within the timeout. A folder must be this user's; root may reach any
 * user's with CLIENT_IF_RUNNING. */
int client_connect(struct client *client, enum client_start start, struct error *error);
void client_close(struct client *client);

/* These fail only if the daemon cannot be heard: ECONNRESET if it went away, ETIMEDOUT if it stayed
 * silent, EPROTO. They then close the connection. The daemon's own verdict is `reply->code`.
 * Either `fds` may be NULL. */
int client_send(struct client *client, const struct message *request, const struct message_fds *fds,
                struct error *error);
int client_receive(struct client *client, struct message *reply, struct message_fds *fds,
                   struct error *error);
int client_call(struct client *client, const struct message *request, struct message *reply,
                struct message_fds *reply_fds, struct error *error);
/* Connects, calls and closes, and does so again if the daemon restarts or is crowded. */
int client_ask(struct client *client, enum client_start start, const struct message *request,
               struct message *reply, struct error *error);
/* Call each time that one request loses its daemon, counting from 0. Pauses a little. False, with
 * the error reworded, for a daemon that has died whenever it was asked for longer than the timeout.
 */
bool client_should_retry(const struct client *client, int losses, int64_t *first_loss_ms,
                         struct error *error);
