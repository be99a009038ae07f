/* Visits a file's ledger when report_rules.h says so, and acts on what it finds there. The visit
 * that writes the last page finishes the file. */
#pragma once

#include "daemon/file/file.h"

/* Release with free(), after reports_close. */
struct reports *reports_new(void);
/* Closes the ledger. No visit may be under way. */
void reports_close(struct file *file);
/* Returns when it wants to run again, or NEVER. */
int64_t reports_step(struct file *file);

/* For a file that no daemon has had before. */
void reports_note_new(struct file *file);
/* Takes the descriptor that holds the node's lock on the ledger out of *fd, unless it has one. */
void reports_take_lock(struct file *file, int *fd);
/* That descriptor, for a batch that starts now to use until it ends; or -1. */
int reports_lend_ledger(const struct file *file);
/* Returns the description that owns the node's leases, or -1. If it has none it keeps a duplicate
 * of `offered`, which may be -1. */
int reports_share_leases(struct file *file, int offered);
/* The daemon is stopping, and may be killed: from now on the page is kept true with no delay. */
void reports_begin_stop(struct file *file);
/* Whether the page says if anything is pending, or cannot be made to. If not, it soon will. */
bool reports_make_true(struct file *file);
/* Whether a page should be written before the next batch. */
bool reports_come_first(const struct file *file);
/* Whether a visit that cedes leases is due or under way, so that no batch may begin. */
bool reports_cedes(const struct file *file);
/* The bell has rung. */
void reports_listen_now(struct file *file);
/* Cuts short the pause after a failed visit. */
void reports_retry_now(struct file *file);
void reports_forget_failures(struct file *file);

bool reports_has_page(const struct file *file);
/* Whether a page must be written before this node writes to the target. */
bool reports_must_announce(const struct file *file);
/* Whether the ledger has said that another open writes to the target too. */
bool reports_is_shared(const struct file *file);
/* How many renames and deletions wait for the file, as last seen. */
uint32_t reports_deferred(const struct file *file);
/* Whether a page other than the last is being written. */
bool reports_is_writing(const struct file *file);
/* How many visits in a row have failed. */
int reports_failures(const struct file *file);
/* The outcome of the last visit, or NULL during one. */
const struct error *reports_outcome(const struct file *file);
