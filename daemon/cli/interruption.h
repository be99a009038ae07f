/* Holds back the signals that would end the command, while it has something to clear away. */
#pragma once

#include <stdbool.h>

/* The first signal is only noted. One that comes two seconds later acts, in case clearing hangs. */
void interruption_hold(void);
bool interruption_came(void);
/* Does not return if a signal was noted. Harmless without a hold. */
void interruption_release(void);
