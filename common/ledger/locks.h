/* The locks on a ledger, by which death can be proved. Each belongs to an open file description,
 * and so lasts until the last process that has that description has closed it or died.
 *
 *   the header's page    exclusive, while the ledger's header or names are changed (claim.c)
 *   the bell's page      shared, by whoever waits for the nodes to settle (wait.c)
 *   a node's page        shared, by the node's first rank and its daemon
 *
 * Leases lie past the last node's page (leases.h). No lock is taken, and none is believed, on a
 * mount whose locks may not cross nodes. These locks only shorten waits: what keeps old logs out of
 * a file is the daemon's check of custody. */
#pragma once

#include "common/format/ledger.h"

/* A node is dead once its lock has been absent this long, since a daemon may be restarting. */
enum { LOCK_ABSENCE_MS = 500 };

/* Whether the lock was had. */
bool lock_node(int fd, uint32_t node);
/* 1 if it was had, 0 if locks do not serve here, or -1 if another holds it. */
int lock_header(int fd);
/* Needed only where the description stays open. */
void unlock_header(int fd);
/* Returns a descriptor that keeps the lock after `fd` is closed, or -1 if it was not had. */
int lock_bell(int fd);
/* In doubt, true. */
bool lock_bell_is_held(int fd);

enum life { LIFE_UNKNOWN, LIFE_LOCKED, LIFE_ABSENT };

/* Whether that node's lock shows through `fd`, which is another node's description. */
bool lock_is_seen(int fd, uint32_t node);
/* Whether any of the ledger's nodes has its lock. */
enum life lock_probe_all(int fd, const struct ledger_header *header);
/* Whether that node has. `all` is a recent result of lock_probe_all, which often settles it. */
enum life lock_probe(int fd, const struct ledger_header *header, enum life all, uint32_t node,
                     const struct ledger_page *page);
