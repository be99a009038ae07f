/* Running a command so that its caller can hardly tell that it was wrapped. */
#pragma once

/* Runs it to its end, passing signals on, and returns its wait status, or -1 with errno set. If it
 * cannot be executed it exits as a shell would, with 126 or 127. Signals stay blocked afterwards,
 * so that the caller can tidy up. */
int child_run(char **command);

/* Returns the child's exit status, or dies of the signal that killed it. */
int child_mirror(int wait_status);
