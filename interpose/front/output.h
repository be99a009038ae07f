/* How much a rank has written, by any means. Here, since a rank may never use MPI-IO at all. */
#pragma once

/* Under `spillway run`, appends the kernel's count to the report. Call before MPI shuts down. */
void output_report(void);
