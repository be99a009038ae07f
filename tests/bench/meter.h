/* Counts what this process moves through MPI and reads from ledgers. The program that links meter.c
 * exports its symbols, so the library's calls reach them first. */
#pragma once

#include <stdint.h>

struct meter {
    int64_t mpi_bytes; /* sent and received; of a collective, this rank's buffers */
    int64_t ledger_bytes;
};

extern struct meter meter;
