/*
 * What a sweep learns from a run with no fault: the places that make calls, and how many messages
 * each QP carries. The run's processes count in one file, which the sweep then reads.
 */
#pragma once

#include "base/stack.h"

#define CENSUS_VARIABLE "UROCE_CENSUS" /* the file's path */
#define CENSUS_ENTRIES (1 << 15)

struct census_entry {
	uint64_t key;	/* 0 while unused */
	uint32_t order; /* from 1, as they appeared; 0 until the entry is whole */
	uint32_t site;	/* for a rule's site= */
	uint32_t qpn;	/* 0 for a call site */
	uint32_t host;
	char command[48]; /* with its arguments */
	union {
		struct {
			uint32_t name; /* enum call_name */
			uint64_t uses;
			char stack[STACK_TEXT_SIZE];
		} call;
		struct {
			uint32_t peer_qpn; /* known only if it has sent */
			bool reliable, has_srq;
			uint64_t sent, received; /* of the latter, only those that took a receive */
		} qp;
	};
};

struct census {
	uint32_t count;
	bool overflowed;
	struct census_entry entries[CENSUS_ENTRIES]; /* a hash table */
};
