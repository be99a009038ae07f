spillwayd(8)

# NAME

spillwayd - drain staged MPI-IO writes to their files

# SYNOPSIS

*spillwayd*

*spillwayd* *--service*

*spillwayd* *--on-demand* _folder_

# DESCRIPTION

A job that runs under *spillway*(1) logs its MPI-IO writes in a spool on each
node. The daemon drains those logs to the job's files. It runs as the user whose
data it drains, and opens no network port.

With no option, *spillwayd* is this user's daemon for the *spool* setting, in the
foreground, until it is signalled. A job that finds no daemon starts one itself.

# OPTIONS

*--service*
	Serve every user on the *socket* setting. Needs root. This process, the
	keeper, starts a daemon with each user's ids and groups, hands it that user's
	connections, and restarts it after a crash. At its own start it gives a
	daemon to each user who has logs. It divides *bandwidth* among the daemons
	that are draining, and keeps at most 256. They show in *ps*(1) with the
	option *--for-service*.

	Every directory on the way to the spool and the socket must be root's. If
	others may write to the spool, the service works in _spillway-service_ inside
	it.

*--on-demand* _folder_
	Start a detached daemon in _folder_, as a job does, under a keeper that
	restarts it after a crash. Returns once the folder is served, or prints the
	cause on standard output. Both leave after the time in the *idle* setting. A
	bad setting draws a warning, and its default applies.

*-h*, *--help*
	Show a summary.

*-V*, *--version*
	Show the version.

# SIGNALS

*SIGHUP*
	Read the settings again. A new *spool* or *socket* needs a restart.

*SIGTERM*, *SIGINT*
	Drain for at most 20 seconds, and leave the rest for the next start. A second
	signal ends the wait. A batch job's own daemon drains until it is killed.

# EXIT STATUS

*0*
	It stopped when told to, or the folder is served.

*1*
	It could not start, or another already runs.

*2*
	A fault in the command line or the settings, or a spool or socket that other
	users could tamper with.

# ENVIRONMENT

*SPILLWAY_CONFIG*
	The configuration file.

*SPILLWAY_KEY*
	The setting _key_; see *spillway.conf*(5).

# FILES

_/etc/spillway/spillway.conf_
	The configuration. Every user must be able to read it.

_/run/spillway/socket_
	The service's socket. _socket.lock_ beside it holds the keeper's pid and the
	path of its spool.

_SPOOL/user-UID/_
	A user's folder under the service.

_SPOOL/spillway-UID-HOST/_
	The folder of any other daemon; a batch job's ends in _+N_. One started on
	demand writes its messages to _daemon.log_ there, which becomes _daemon.old.log_ at 1 MiB.

# UNITS

_spillway.service_
	Runs the service, with a watchdog.

_spillway-metrics.timer_
	Writes *spillway status --metrics* twice a minute to
	_/var/lib/prometheus/node-exporter/spillway.prom_.

# SEE ALSO

*spillway*(1), *spillway.conf*(5), and _operating.md_ in the package's
documentation.
