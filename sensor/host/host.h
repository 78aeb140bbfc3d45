/*
 * What the sensor asks of the operating system, with tap/reports.h, tap/senders.h and tap/hooks.h.
 * The build picks a definition of each table: from a system's own folder, from posix/, or from
 * absent/, where all members are NULL.
 */
#ifndef SENSOR_HOST_HOST_H
#define SENSOR_HOST_HOST_H

#include <signal.h>
#include <sys/types.h>

#include "sensor/host/interfaces.h"
#include "sensor/wire/frame.h"

enum right {
	RIGHT_CAPTURE = 1,
	RIGHT_FIREWALL = 2,
	RIGHT_HOOKS = 4,
	RIGHT_SIGNAL = 8, /* to other users' processes */
	RIGHT_FILES = 16, /* root's, to read and write any file */
};

struct host_privilege {
	/* Whether any of `rights` is known to be missing. */
	bool (*lacks)(unsigned rights);
	/* Gives up all but `keep`, for good. */
	int (*drop)(unsigned keep, struct error *err);
	/* Where root has all rights or none: it can keep no RIGHT_SIGNAL, and RIGHT_FILES is all.
	 */
	bool drop_changes_user;
	/* The same with RIGHT_FILES, if there is anything to give up. */
	int (*keep_file_access)(struct error *err);
	/* For a command's process: gives up all, but leaves it sudo and the like. */
	int (*disown)(struct error *err);
	/* False only where a container has no such user, and its root is an ordinary user. */
	bool (*has_user)(uid_t uid);
};

struct caught_signal {
	int number;
	bool from_terminal; /* so the whole process group has it */
};

struct host_process {
	/* A descriptor that is readable once one of these blocked signals has come, or -1. */
	int (*open_signals)(const sigset_t *signals);
	bool (*next_signal)(int fd, struct caught_signal *out);
	/* In a child: undoes what open_signals did. May be NULL. */
	void (*restore_signals)(void);
	/* `visit` may close the descriptor. False leaves errno set. */
	bool (*each_descriptor)(void (*visit)(void *context, int fd), void *context);
};

/* A command's descendants. Any member may be NULL. */
struct host_family {
	/* Called with the command's process, before that runs. */
	void (*follow)(pid_t command);
	/* Adds each child that is not in `known` to a set of pid_t. False if the system cannot. */
	bool (*list_children)(const struct map *known, struct map *out);
	/* Names up to `room` of those children and their descendants, and returns how many. */
	size_t (*describe_descendants)(const struct map *known, struct sender *out, size_t room);
	/* Makes orphaned descendants our children. Sets errno. */
	int (*adopt_orphans)(void);
	void (*end_with_parent)(void);
};

struct topology_listener {
	void *context;
	/* After each change, once the roles are settled. */
	void (*changed)(void *context);
	/* An interface went; `moved` if to another namespace. Its last count is in sent.sample. */
	void (*gone)(void *context, struct device *device, bool moved);
	/* Changes came faster than they were read, so that some were missed. */
	void (*overrun)(void *context);
};

/* Keeps `host` up to date with the interfaces, addresses and routes. */
struct host_topology {
	/* Reads the present state, without calling the listener. `host` must outlast it. */
	struct topology *(*open)(
	    struct interfaces *host, const struct topology_listener *listener, struct error *err);
	int (*fd)(const struct topology *topology);
	/* Applies the changes so far, in order. It does not wait for more. */
	int (*read)(struct topology *topology, struct error *err);
	void (*close)(struct topology *topology); /* takes NULL */
};

struct buffer;
struct pcap;
struct sockaddr;

/* Commands for the user to type. */
struct pf_remedies {
	const char *enable, *create_log;
};

/* The little that posix/ and the portable capture take from one system. Any member may be NULL. */
struct host_native {
	/* libpcap's device for all interfaces, whose frames tell their interface and direction. */
	const char *all_device;
	/* Readies that device's handle, before it is activated. */
	int (*prepare_all)(struct pcap *handle, struct error *err);
	/* How many frames the kernel has ever kept from that device. False if it does not say. */
	bool (*count_withheld)(uint64_t *count);
	/* An interface that has gone may live on in a container or jail. */
	bool interfaces_can_move;
	/*
	 * The MAC address in one of getifaddrs(3)'s entries, or NULL. Only for a system that shows
	 * a frame as inbound when it leaves by the interface that its packet came in by.
	 */
	const uint8_t *(*mac_in)(const struct sockaddr *address);
	/* A descriptor that never blocks, and is readable after a change to interfaces; or -1. */
	int (*open_news)(void);
	/* Reads all that is there, and returns how many new interfaces it announced. */
	size_t (*read_news)(int fd);
	/* Who is at the other end of a local socket. The pid is 0 if it is unknown. */
	bool (*peer)(int fd, uid_t *uid, pid_t *pid);
	/* When the process began that a frame names, or 0. It is called for each such frame. */
	int64_t (*process_began)(pid_t pid);
	/* Adds lines in the form of resolv.conf(5), for what that file leaves out. */
	bool (*list_resolvers)(struct buffer *out);
	/* For a cache that all programs ask, whose answers are in no packet. It needs root. */
	bool (*empty_dns_cache)(void);
	const struct pf_remedies *pf; /* where pf is the firewall */
};

/* What the kernel has yet to send for processes that have ended. The members may all be NULL. */
struct host_unsent {
	/* Call it before the command begins. */
	struct unsent *(*note_before)(void);
	/*
	 * Call it once the command has ended, and again until it gives 0. It counts the closed TCP
	 * connections, unanswered neighbours and interface queues that still hold data from then.
	 */
	size_t (*look)(struct unsent *unsent);
	/* Whether the last look found packets that wait for a neighbour's link address. */
	bool (*awaits_neighbour)(const struct unsent *unsent);
	void (*free)(struct unsent *unsent);
};

struct host_ruleset {
	/* The firewall's rules as its own tools print them, for the caller to free; or NULL. */
	char *(*read)(void);
};

struct process;

struct control {
	int listener; /* -1 if there is none */
	int lifeline; /* to the process that removes the socket's file */
	pid_t sweeper;
};

/* A socket beside the database. Only its owner and root can connect. */
struct host_control {
	/* Call it while still privileged and without threads. */
	int (*listen)(struct control *control, const char *db, int backlog,
	    const struct process *process, struct error *err);
	/* Each returns a connected socket, or -1. An accepted one never blocks. */
	int (*accept)(const struct control *control);
	int (*connect)(const char *db, struct error *err);
	/* The process at the other end, or 0 if it is outside our pid namespace. */
	pid_t (*peer)(int fd);
	void (*close)(struct control *control);
};

extern const struct host_privilege host_privilege;
extern const struct host_process host_process;
extern const struct host_family host_family;
extern const struct host_native host_native;
extern const struct host_topology host_topology; /* Linux's; only in a build with its libraries */
extern const struct host_topology posix_topology;
extern const struct host_unsent host_unsent;
extern const struct host_ruleset host_ruleset;
extern const struct host_control host_control;

#endif
