/*
 * The journal behind `uroce run --trace`: a file to which each process appends a record with one
 * write(), so that a crash loses nothing and no process waits for another. The command reads it.
 */
#pragma once

#include <stdarg.h>

#include "base/util.h"

#define TRACE_VARIABLE "UROCE_TRACE" /* the journal's path */
#define TRACE_PREFIX "trace."	     /* of its name, in the state directory */
#define TRACE_TEXT_SIZE 640

enum trace_type {
	TRACE_PROCESS, /* each one's first; the name is its command, the text its host */
	TRACE_CALL,
	TRACE_SEND, /* any request on a send queue */
	TRACE_RECEIVE,
	TRACE_COMPLETION,
	TRACE_STATE,
	TRACE_EVENT,
	TRACE_FAULT,
	TRACE_TYPES
};

enum trace_flag {
	TRACE_SIGNALED = 1,
	TRACE_TAKES_RECEIVE = 2, /* a request that will, or a completion that did */
	TRACE_DATAGRAM = 4,
};

struct trace_record {
	uint16_t size; /* up to the end of the text */
	uint8_t type, flags;
	uint8_t status; /* a completion's enum ibv_wc_status */
	int32_t pid, tid;
	uint32_t qpn, peer_qpn; /* 0 is none */
	uint64_t time, duration;
	uint64_t wr_id;
	char name[32];
	char text[TRACE_TEXT_SIZE];
};

bool trace_is_on(void);
/* For the daemon, which belongs to no run: its records go to every journal in that directory. */
void trace_to_all(int directory);
void trace_remove_all(int directory);
/* Fills in the size, the process and the thread, and the time if it is 0. Keeps errno. */
void trace_write(struct trace_record *record);
/* Does nothing unless the trace is on. */
void trace_note(enum trace_type type, uint32_t qpn, const char *name, const char *format, ...)
	PRINTF(4) COLD;
