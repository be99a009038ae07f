/* How a drain writes to its file. The `drain` setting names one; DRAIN_AUTO leaves the choice to
 * the table of file systems. */
#pragma once

enum drain_mode { DRAIN_AUTO, DRAIN_BUFFERED, DRAIN_DIRECT, DRAIN_SYNC };
