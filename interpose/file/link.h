/* A staged handle's connection to its daemon. It survives the daemon's restart unnoticed. */
#pragma once

#include "interpose/file/handle.h"

/* Connects, starting a daemon if need be. Returns the node's id, or 0 on failure. */
uint64_t link_connect(struct handle *handle, const struct place *place, struct error *error);
/* Sends an ATTACH or a JOIN, and maps the board. `reply` is for the caller's further use. */
int link_attach(struct handle *handle, const struct message *request, struct message *reply,
                struct error *error);
/* Drops the connection, the log and the board, with no word to the daemon. */
void link_close(struct handle *handle);

/* A request with no more to it than its type and flags. The daemon's refusal is an error too. */
int link_request(struct handle *handle, enum message_type type, uint32_t flags,
                 struct error *error);
/* Asks for the segment in the background, for a later link_segment. */
void link_prefetch(struct handle *handle, uint64_t sequence, int64_t size);
/* Returns the descriptor of that segment and sets its real size, or -1. Waits for room. */
int link_segment(struct handle *handle, uint64_t sequence, int64_t *size, struct error *error);

/* Call after publishing something. */
void link_ring(struct handle *handle);
