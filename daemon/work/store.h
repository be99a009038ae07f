/* An entry's file in the spool: making it, reading it, and recording progress in it. */
#pragma once

#include "common/base/text.h"
#include "common/format/entry.h"

struct store {
    int fd;
    struct identity identity;
    struct board *board;
};

/* This boot's id, or "" if the kernel does not say. */
const char *store_boot_id(void);

/* Takes the identity from `store`. */
int store_create(struct store *store, int directory, struct error *error);
/* Also reads the newest progress into ENTRY_PROGRESS_ROOM bytes. Fails as identity_check does. */
int store_load(struct store *store, int directory, uint64_t id, struct progress *progress,
               struct error *error);
void store_close(struct store *store);

/* Makes `progress` durable as the successor of the last one. For a worker. */
int store_progress(const struct store *store, struct progress *progress, struct error *error);

/* A new descriptor of the entry that holds the slot's lock, or -1 with EAGAIN if a rank does. */
int store_lock_slot(const struct store *store, uint32_t slot);
/* Whether any rank that has one of these slots is alive. A stopped rank is. */
bool store_has_ranks(const struct store *store, uint32_t first, uint32_t count);
