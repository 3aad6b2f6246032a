/* Who drives a lane: a state machine, with no I/O. lane.c carries out what it says. */
#pragma once

#include "device/summary.h"

enum driver {
	DRIVER_DORMANT, /* nobody: the thread sleeps until it is woken or a timer is due */
	DRIVER_STANDBY, /* nobody, but the program is active, so the thread only naps */
	DRIVER_THREAD,	/* the thread, which packets have woken */
	DRIVER_PROGRAM, /* the program, by polling; the thread naps, and sees whether it stops */
	DRIVERS,
};

enum driver_event {
	PROGRAM_USES,	/* it posts, or makes any other call that may leave work behind */
	PROGRAM_POLLS,	/* and is likely to poll again */
	PROGRAM_LEAVES, /* it is about to sleep, or has not polled for a whole nap */
	THREAD_WAKES,
	THREAD_NAPS,
	THREAD_SLEEPS,
	DRIVER_EVENTS,
};

struct driver_step {
	enum driver next;
	bool publishes; /* senders must be told `attention`, even if it is the same as before */
	enum attention attention;
	bool wakes_thread;
	bool watches_sockets, unwatches_sockets; /* on behalf of the thread */
};

struct driver_step driver_step(enum driver driver, enum driver_event event);
