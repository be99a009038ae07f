/* Where each field of a stored structure lies. What a release has written must open in every later
 * one, so a change that fails here needs a new version of that structure. */
#include "common/format/cession.h"
#include "common/format/control.h"
#include "common/format/entry.h"
#include "common/format/ledger.h"
#include "common/format/log.h"
#include "common/format/plan.h"

ASSERT_SIZE(stamp, 16);
ASSERT_OFFSET(stamp, magic, 8);
ASSERT_OFFSET(stamp, version, 12);
ASSERT_OFFSET(stamp, reserved, 14);

ASSERT_SIZE(run, 32);
ASSERT_OFFSET(run, length, 8);
ASSERT_OFFSET(run, stride, 16);
ASSERT_OFFSET(run, count, 24);

ASSERT_SIZE(range, 16);
ASSERT_OFFSET(range, end, 8);

ASSERT_SIZE(segment_id, 24);
ASSERT_OFFSET(segment_id, slot, 8);
ASSERT_OFFSET(segment_id, sequence, 16);

ASSERT_SIZE(segment_header, 40);
ASSERT_OFFSET(segment_header, id, 16);

ASSERT_SIZE(record, 32);
ASSERT_OFFSET(record, magic, 8);
ASSERT_OFFSET(record, runs, 12);
ASSERT_OFFSET(record, order, 16);
ASSERT_OFFSET(record, payload_sum, 24);

ASSERT_SIZE(identity, 4288);
ASSERT_OFFSET(identity, id, 16);
ASSERT_OFFSET(identity, open_id, 24);
ASSERT_OFFSET(identity, device, 32);
ASSERT_OFFSET(identity, inode, 40);
ASSERT_OFFSET(identity, created_ns, 48);
ASSERT_OFFSET(identity, timeout_ms, 56);
ASSERT_OFFSET(identity, domain_size, 64);
ASSERT_OFFSET(identity, node, 72);
ASSERT_OFFSET(identity, nodes, 76);
ASSERT_OFFSET(identity, flags, 80);
ASSERT_OFFSET(identity, reserved, 84);
ASSERT_OFFSET(identity, boot_id, 88);
ASSERT_OFFSET(identity, job, 128);
ASSERT_OFFSET(identity, path, 192);

ASSERT_SIZE(progress, 1072);
ASSERT_OFFSET(progress, serial, 16);
ASSERT_OFFSET(progress, drained_bytes, 24);
ASSERT_OFFSET(progress, flags, 32);
ASSERT_OFFSET(progress, lost_count, 36);
ASSERT_OFFSET(progress, lost, 40);
ASSERT_OFFSET(progress, slots, 1064);
ASSERT_OFFSET(progress, position, 1072);

ASSERT_SIZE(slot, 128);
ASSERT_OFFSET(slot, staged_bytes, 8);
ASSERT_OFFSET(slot, low, 16);
ASSERT_OFFSET(slot, high, 24);
ASSERT_OFFSET(slot, hold, 32);
ASSERT_OFFSET(slot, logged_call, 40);
ASSERT_OFFSET(slot, drained, 48);
ASSERT_OFFSET(slot, state, 56);
ASSERT_OFFSET(slot, closed, 60);
ASSERT_OFFSET(slot, arrivals, 64);
ASSERT_OFFSET(slot, leasing, 72);
ASSERT_OFFSET(slot, pid, 76);
ASSERT_OFFSET(slot, target, 80);
ASSERT_OFFSET(slot, turn, 88);
ASSERT_OFFSET(slot, pointer, 88);

ASSERT_SIZE(ledger_turn, 40);
ASSERT_OFFSET(ledger_turn, drained, 8);
ASSERT_OFFSET(ledger_turn, settled_ns, 24);
ASSERT_OFFSET(ledger_turn, failures, 32);
ASSERT_OFFSET(ledger_turn, rang, 36);

ASSERT_SIZE(lease_state, 56);
ASSERT_OFFSET(lease_state, count, 4);
ASSERT_OFFSET(lease_state, releasing, 8);
ASSERT_OFFSET(lease_state, daemon_shares, 9);
ASSERT_OFFSET(lease_state, barred, 10);
ASSERT_OFFSET(lease_state, unsettled, 11);
ASSERT_OFFSET(lease_state, settlings, 12);
ASSERT_OFFSET(lease_state, since_ns, 16);
ASSERT_OFFSET(lease_state, calm_until_ns, 24);
ASSERT_OFFSET(lease_state, depth, 32);
ASSERT_OFFSET(lease_state, high, 40);
ASSERT_OFFSET(lease_state, written_ns, 48);

ASSERT_SIZE(board, 131264);
ASSERT_OFFSET(board, leases, 8);
ASSERT_OFFSET(board, slots, 64);
ASSERT_OFFSET(board, asleep, 68);
ASSERT_OFFSET(board, stopped, 72);
ASSERT_OFFSET(board, unmapped, 76);
ASSERT_OFFSET(board, warned, 80);
ASSERT_OFFSET(board, active, 84);
ASSERT_OFFSET(board, sealed, 88);
ASSERT_OFFSET(board, delivered, 92);
ASSERT_OFFSET(board, size, 96);
ASSERT_OFFSET(board, drained_call, 104);
ASSERT_OFFSET(board, spoke_ms, 112);
ASSERT_OFFSET(board, direct_flush, 120);
ASSERT_OFFSET(board, deleted, 124);
ASSERT_OFFSET(board, mtime_ns, 128);
ASSERT_OFFSET(board, touched_ns, 136);
ASSERT_OFFSET(board, draining_ns, 144);
ASSERT_OFFSET(board, touches, 152);
ASSERT_OFFSET(board, explained, 160);
ASSERT_OFFSET(board, dropping_ms, 168);
ASSERT_OFFSET(board, witnessed_ns, 176);
ASSERT_OFFSET(board, cessions, 184);
ASSERT_OFFSET(board, batches, 188);
ASSERT_OFFSET(board, slot, 192);

ASSERT_SIZE(cession, 64);
ASSERT_OFFSET(cession, range, 16);
ASSERT_OFFSET(cession, order, 32);

ASSERT_SIZE(control, 3864);
ASSERT_OFFSET(control, node_id, 16);
ASSERT_OFFSET(control, entries, 24);

ASSERT_SIZE(ledger_header, 2720);
ASSERT_OFFSET(ledger_header, open_id, 16);
ASSERT_OFFSET(ledger_header, inode, 24);
ASSERT_OFFSET(ledger_header, created_ns, 32);
ASSERT_OFFSET(ledger_header, owner, 40);
ASSERT_OFFSET(ledger_header, nodes, 44);
ASSERT_OFFSET(ledger_header, flags, 48);
ASSERT_OFFSET(ledger_header, reserved, 52);
ASSERT_OFFSET(ledger_header, job, 56);
ASSERT_OFFSET(ledger_header, name, 120);
ASSERT_OFFSET(ledger_header, note, 376);
ASSERT_OFFSET(ledger_header, annex, 632);
ASSERT_OFFSET(header_annex, birth_ns, 16);
ASSERT_OFFSET(header_annex, self.inode, 24);
ASSERT_OFFSET(header_annex, self.birth_ns, 32);
ASSERT_OFFSET(header_annex, away, 40);
ASSERT_OFFSET(header_annex, home, 1064);

ASSERT_SIZE(ledger_bell, 48);
ASSERT_OFFSET(ledger_bell, value, 16);
ASSERT_OFFSET(ledger_bell, roll_call, 24);
ASSERT_OFFSET(roll_call, question, 16);

ASSERT_SIZE(ledger_page, 552);
ASSERT_OFFSET(ledger_page, open_id, 16);
ASSERT_OFFSET(ledger_page, beat, 24);
ASSERT_OFFSET(ledger_page, rounds, 32);
ASSERT_OFFSET(ledger_page, answered, 40);
ASSERT_OFFSET(ledger_page, drained_call, 48);
ASSERT_OFFSET(ledger_page, pending_bytes, 56);
ASSERT_OFFSET(ledger_page, mtime_ns, 64);
ASSERT_OFFSET(ledger_page, writing_ns, 72);
ASSERT_OFFSET(ledger_page, state, 80);
ASSERT_OFFSET(ledger_page, code, 84);
ASSERT_OFFSET(ledger_page, host, 88);
ASSERT_OFFSET(ledger_page, text, 160);
ASSERT_OFFSET(ledger_page, annex, 480);
ASSERT_OFFSET(page_annex, flags, 16);
ASSERT_OFFSET(ledger_page, note, 504);
ASSERT_OFFSET(lease_note, heard, 16);
ASSERT_OFFSET(lease_note, pending_end, 24);
ASSERT_OFFSET(lease_note, witnessed_ns, 32);
ASSERT_OFFSET(lease_note, wrote_ns, 40);

ASSERT_SIZE(ledger_position, 24);
ASSERT_OFFSET(ledger_position, position, 16);

ASSERT_SIZE(operation, 600);
ASSERT_OFFSET(operation, open_id, 16);
ASSERT_OFFSET(operation, inode, 24);
ASSERT_OFFSET(operation, asked_ns, 32);
ASSERT_OFFSET(operation, moved, 40);
ASSERT_OFFSET(operation, victim, 56);
ASSERT_OFFSET(operation, moved_mtime_ns, 72);
ASSERT_OFFSET(operation, victim_mtime_ns, 80);
ASSERT_OFFSET(operation, source, 88);
ASSERT_OFFSET(operation, name, 344);

_Static_assert(sizeof(struct segment_header) <= SEGMENT_HEADER_SIZE, "it fits its room");
_Static_assert(MAX(sizeof(struct ledger_header), sizeof(struct ledger_page)) <= LEDGER_PAGE,
               "each fits its page");
