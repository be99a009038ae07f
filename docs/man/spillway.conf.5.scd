spillway.conf(5)

# NAME

spillway.conf - settings for Spillway's library, daemon and command

# SYNOPSIS

_/etc/spillway/spillway.conf_

# DESCRIPTION

Spillway reads the file that *SPILLWAY_CONFIG* names, else the one above, which
may be absent. Every user must be able to read it. The syntax is libconfig's:

```
spool = "/local/spillway";   # a comment
capacity = "1.5 TiB";
@include "cluster.conf"      # relative to this file
```

A setting comes from the first of these that has it: an MPI hint; the variable
*SPILLWAY\_* followed by the key in capitals; a rule; the file's top level; the
default.

A mistake in the file is reported with its line and the valid choices. A job,
and *spillway run*, *status* and *wait*, warn and go on without that value, or
after a syntax error without the file. Other commands and *spillwayd*(8) exit
with status 2. An unknown *SPILLWAY\_* variable draws a warning.

After a change, run *spillway check*, then *systemctl reload spillway*.

# VALUES

Case and outer spaces are ignored.

Switch
	*enable* or *disable*; also true/false, yes/no, on/off, 1/0.

Size
	4096, 64M, 1.5 TiB, 2GB. K, M, G, T, P and KiB... are powers of 1024; kB,
	MB... of 1000. A rate may end in /s. A share is written 50%.

Duration
	500ms, 1.5s, 5min, 2h, 1d. A bare number is seconds.

Path
	Absolute in this file. Elsewhere it may be relative, or start with ~.

# KEYS FOR A FILE

A rule may set these. Each is shown with its default and its MPI hint.

*cache* = enable (local_cache)
	Whether writes are staged.

*spool* = /var/tmp (local_cache_path)
	The directory for the logs, made if missing. At the top level it is the
	service's spool, and a change needs a restart. Set in any other way, it
	gives the job a daemon of its own, outside the service's limits and view.

*flush* = immediate (local_cache_flush_flag)
	*onclose* holds the drain until a close, a sync, a fence or a
	full spool needs it.

*discard* = enable (local_cache_discard_flag)
	*disable* keeps drained logs, for *spillway recover --to*, until room is
	needed.

*overlap* = disable (local_cache_overlap)
	*enable* makes the defaults *close* = finalize, *sync* = local and *rename* =
	defer. A key that is set itself wins.

*close* = wait (local_cache_close)
	Who waits for the drain: MPI_File_close (*wait*), MPI_Finalize (*finalize*),
	or *spillway wait* after the job (*detach*).

*sync* = global (local_cache_sync)
	Where MPI_File_sync makes data durable: on the parallel file system
	(*global*), or in the spool (*local*).

*rename* = wait (local_cache_rename)
	Whether a rename or deletion waits for a file that was closed early (*wait*),
	or queues behind it (*defer*).

*independent* = auto (local_cache_independent)
	*auto* stages independent writes on one node, and on several where locks
	cross them. *stage* needs no locks, and is for programs that keep to MPI's
	sync-barrier-sync rule. *direct* never stages them.

*lease_size* = 512K (local_cache_lease_size)
	The least independent piece that *auto* stages on several nodes, unless it
	continues the rank's last. An early close makes the default 64K.

*fence_limit* = 8 (local_cache_fence_limit)
	A file stops staging after this many costly waits for the drain in a row; 0
	means never.

*drain* = auto (local_cache_drain)
	How the drain writes: through the page cache (*buffered*), past it
	(*direct*), or with a sync for each write (*sync*). *auto* chooses by file
	system.

*timeout* = 60s
	How long a daemon or node may stay silent. A wait that makes progress never
	times out.

# KEYS FOR A NODE

The first five belong to the daemon: a job sets them only for one that it starts.

*capacity* = 80%
	A user's spool limit: a size, or a share of the free space.

*reserve* = 5%
	Free space that no daemon takes: a size, or a share of the file system.

*bandwidth* = none
	The node's drain limit, divided among the users who are draining.

*threads* = 4
	Drain workers for each mount, 1 to 64.

*idle* = 60s
	How long a daemon with nothing to do stays, if a job or the service started
	it.

*socket* = /run/spillway/socket
	The service's socket. A change needs a restart.

*log* = warn
	Which messages are printed: *error*, *warn*, *info* or *debug*.

*user_spools* = enable
	With *disable*, a spool that a job names by hint or environment is ignored.
	Only this file can set it.

# RULES

```
rules = (
    { path = "/home"; cache = "disable"; },
    { path = ["/scratch/*/checkpoints", "*.ckpt"];
      close = "finalize";
      hints = { striping_factor = 16; }; }
);
```

A *path* is a shell glob, or a list of them, matched against the file's absolute
path. An asterisk matches slashes too, and a pattern that matches a directory
covers all below it. Every rule that matches applies, and the later one wins.
*hints* go to MPI_File_open unless the program sets them itself.

# SEE ALSO

*spillway*(1), *spillwayd*(8), and _settings.md_ and _examples/_ in the package's
documentation.
