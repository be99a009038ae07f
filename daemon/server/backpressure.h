/* Hands out segments, and holds writers back while the spool is full. */
#pragma once

#include "daemon/server/connection.h"

/* Answers a SEGMENT request, now or once there is room. */
void backpressure_request(struct connection *connection, uint64_t sequence, int64_t size,
                          bool may_wait);
/* Call when segments may have been freed, or a drain has failed. */
void backpressure_review(struct server *server);
