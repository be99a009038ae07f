/* What a fork and an exit do to the process's open files. */
#pragma once

/* Call once, before the first open. */
void process_watch(void);
