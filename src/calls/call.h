/* One call of the program's, as the rules, the trace and a sweep's census see it. */
#pragma once

#include "base/text.h"
#include "base/trace.h"
#include "fault/match.h"

struct call {
	struct fault_call subject;
	bool by_librdmacm;	    /* a verb that it calls on the program's behalf */
	bool traced;		    /* if not, the record is unused */
	struct trace_record record; /* its text grows with the arguments, and then the result */
};

/* Whether anything wants this process's calls. */
bool calls_are_watched(void);
/* Returns false for one that nothing wants. `caller` is its return address. */
bool call_begin(struct call *call, enum call_name name, const void *caller);
/* Once the subject is known. Returns the errno value of a rule that fails the call, or 0. */
int call_draw_fault(const struct fault_call *subject, bool by_librdmacm);
/* Says in the trace that the call is about to sleep, if `fd` blocks and has nothing to read. */
void call_note_wait(struct call *call, int fd);
/* Adds a failure's errno value to the text. */
void call_show_error(struct call *call, int error);
void call_end(struct call *call, int error);

#define call_print(call, ...)                                                           \
	do {                                                                            \
		if ((call)->traced)                                                     \
			text_append((call)->record.text, TRACE_TEXT_SIZE, __VA_ARGS__); \
	} while (0)
