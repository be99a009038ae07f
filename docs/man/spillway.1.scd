spillway(1)

# NAME

spillway - stage an MPI job's writes on its nodes, and watch them drain

# SYNOPSIS

*spillway run* [*--overlap*] [*--*_KEY_=_VALUE_...] _COMMAND_ [_ARGUMENT_...]++
*spillway status* [*--json*] [*--watch*] [_FILE_|_DIRECTORY_...]++
*spillway status --metrics*++
*spillway wait* [*--timeout*=_TIME_] [*--user*=_USER_] [*--job*=_ID_|_FILE_|_DIRECTORY_...]++
*spillway pause*|*resume*++
*spillway recover* [*--force*] [*--to*=_PATH_] [_FILE_]++
*spillway discard* _FILE_++
*spillway check* [*--*_KEY_=_VALUE_...] [_DIRECTORY_]

# DESCRIPTION

Spillway is a burst buffer for unmodified MPI programs. A preloaded library
logs each MPI-IO write in a _spool_ on the node's own disk, and *spillwayd*(8)
drains the logs to the parallel file system while the job computes. Until every
node has drained, a hidden _ledger_ beside the file, *.*_NAME_*.spillway*, marks
it incomplete.

*spillway* finds its daemon as the library does. Run by root under the service,
it covers all users. Every command takes *--help*, *--version*,
*--spool*=_DIRECTORY_ and *--socket*=_PATH_.

# COMMANDS

*run* _COMMAND_
	Runs _COMMAND_, a launcher or one rank, with the library preloaded after any
	other preload. Passes signals on, exits as _COMMAND_ does, and ends with a
	summary on standard error: bytes staged, bytes written directly and why, and
	time blocked. Takes each setting as *--*_KEY_=_VALUE_; *spillway run --help*
	lists them. *--log=error* silences the summary.

*status*
	Shows this node's files, their progress, rate and time left, the spool's
	use, and recently finished files. Never starts a daemon. *--json* prints
	JSON, *--metrics* Prometheus text, and *--watch* repeats every second.

*status* _FILE_|_DIRECTORY_
	Says from the ledger whether _FILE_ is complete, or _aborted_ because its
	job never closed it, and which nodes still owe data; or lists the incomplete
	files below _DIRECTORY_. Works on any machine that mounts the file, needs no
	daemon, and only reads.

*wait*
	Waits until this node has drained, or with *--job*, the files of that batch
	job. Starts a daemon if there are logs. *--timeout* limits the whole wait;
	without it, a wait that makes progress never ends early. With *--user*, root
	asks only that user's daemon, so that no other user can delay the wait.

*wait* _FILE_|_DIRECTORY_
	Waits, on any machine, until the file is complete on all nodes. This makes
	even a paused node drain it. A node that is dead, or stays silent for the
	*timeout* setting, ends the wait and is named.

*pause*, *resume*
	Stop and restart background draining. A fence, a waiting
	close or a full spool still drains. *pause* starts a daemon if there is
	none, and lasts until that daemon ends.

*recover* [_FILE_]
	Drains what a crash or an error left on this node. Logs that might overwrite
	newer data are _held_, and need one of:

	*--force* drains held logs all the same. If this node has no logs of _FILE_,
	it accepts the file as it is and removes the ledger, unless a node is still
	at work on it. It also accepts an aborted file.

	*--to*=_PATH_ writes the logged bytes into _PATH_ at their offsets. _PATH_
	is made if missing, and never truncated. Held or failed logs are then
	released, and _FILE_ stays marked incomplete.

*discard* _FILE_
	Gives up this node's logs of _FILE_, and says what is lost. The file stays
	marked incomplete. Here and in *recover*, the "id" of *status --json* may
	stand for _FILE_.

*check* [_DIRECTORY_]
	Checks the settings with the rules for _DIRECTORY_ (by default the working
	directory), the library, the daemon and the spool. Names the file system,
	stages a small file to it, reads it back and tries locks. If _DIRECTORY_ is
	given and is not on the spool's file system, times each value of *drain* for
	a second or two, and advises. Removes its files, *spillway-check-*\*, unless
	it is killed outright or interrupted twice.

# CLOSING EARLY

By default *MPI_File_close* and *MPI_File_sync* succeed only when the data is
durable on the parallel file system. *--overlap* hides that wait: it makes
*--close=finalize*, *--sync=local* and *--rename=defer* the defaults. A key that
is set itself wins.

*--close=finalize*
	Close returns once the data is logged. A failed drain is reported at the
	next open of the file or at *MPI_Finalize*, which waits. Until the drain
	ends, a program without the preload may see an incomplete file, and the
	loss of a node's disk loses its share.

*--close=detach*
	The same, but the job may end first, so its exit status says nothing of the
	file. Only *spillway wait* reports the outcome. Under a scheduler this needs
	the service; without it, *detach* acts as *finalize*.

*--sync=local*
	Sync waits only until the log is durable in the spool. The data survives a
	crash or a reboot, but not the loss of the node's disk, and other programs
	do not see it yet.

*--rename=defer*
	After an early close, renames and deletions in the file's directory return
	at once. They are done in order after the drain, and not at all if it fails.
	Until then, a program without the preload sees the old names.

# EXIT STATUS

*0*
	Done.

*1*
	Data has failed or is held, _FILE_ is aborted, or *check* found a fault.

*2*
	Bad usage or configuration, or no such file.

*3*
	Still pending: *status* _FILE_, or *wait --timeout*.

*4*
	No daemon answers, and the spool is not empty.

*run* exits as its command does, or with 126 or 127 if it cannot be executed.

# ENVIRONMENT

*SPILLWAY\_*_KEY_
	Any setting, with its key in capitals.

*SPILLWAY_CONFIG*
	The configuration file, instead of _/etc/spillway/spillway.conf_.

*SPILLWAY_REPORT*
	A file to which the library appends one line of JSON for each file closed.

# EXAMPLES

Hide checkpoints behind compute:

	spillway run --overlap mpiexec -n 8 ./app

Use a file once it has landed:

	spillway wait /scratch/ckpt.h5 && ./analyse /scratch/ckpt.h5

# SEE ALSO

*spillwayd*(8), and the manual in _/usr/share/doc/spillway_.
