#include "calls/call.h"

#include <fcntl.h>
#include <poll.h>

#include "base/clock.h"
#include "base/errno_name.h"
#include "base/fd.h"
#include "base/stack.h"
#include "calls/census.h"
#include "calls/state.h"

bool calls_are_watched(void)
{
	struct state *state = calls_borrow_state();
	bool watched = trace_is_on() || census_is_on() || (state && fault_has_call_rules(state));

	calls_return_state(state);
	return watched;
}

enum origin {
	ORIGIN_PROGRAM,
	ORIGIN_LIBRDMACM,
	ORIGIN_INSIDE, /* a library that does one call's work by another of its own */
};

/* After a tail call from inside a library, the caller is our wrapper of the outer call. */
static enum origin origin_of(enum call_name name, const void *caller)
{
	const char *path = stack_module_at(caller), *file;

	if (!path)
		return ORIGIN_PROGRAM;
	file = basename(path);
	if (path == stack_module_at(origin_of) || !strncmp(file, "libibverbs", 10) ||
	    !strncmp(file, "librxe-", 7))
		return ORIGIN_INSIDE;
	if (strncmp(file, "librdmacm", 9) != 0)
		return ORIGIN_PROGRAM;
	return strncmp(call_infos[name].name, "rdma_", 5) ? ORIGIN_LIBRDMACM : ORIGIN_INSIDE;
}

bool call_begin(struct call *call, enum call_name name, const void *caller)
{
	enum origin origin;

	if (likely(!calls_are_watched()) || (origin = origin_of(name, caller)) == ORIGIN_INSIDE)
		return false;
	*call = (struct call){ .subject = { .name = name, .device = -1 },
			       .by_librdmacm = origin == ORIGIN_LIBRDMACM,
			       .traced = trace_is_on(),
			       .record = { .type = TRACE_CALL, .time = clock_now(), .text = "(" } };
	copy_string(call->record.name, sizeof(call->record.name), call_infos[name].name);
	return true;
}

static int report_fault(const struct fault_call *subject, const struct fault_rule *rule)
{
	int error = rule->error ? rule->error : call_infos[subject->name].error;

	log_warn_at_most(5, "an injected fault failed %s (%s); see `uroce fault list`",
			 call_infos[subject->name].name, strerror(error));
	return error;
}

int call_draw_fault(const struct fault_call *subject, bool by_librdmacm)
{
	struct state *state = call_infos[subject->name].error ? calls_borrow_state() : NULL;
	struct fault_call call = *subject;
	const struct fault_rule *rule;
	int error = 0;

	if (!state)
		return 0;
	calls_identify_process(state, &call);
	if (!by_librdmacm)
		census_count_call(&call);
	if (fault_has_call_rules(state) && (rule = fault_for_call(state->faults, &call)))
		error = report_fault(&call, rule);
	calls_return_state(state);
	return error;
}

void call_note_wait(struct call *call, int fd)
{
	struct trace_record waiting;

	if (!call->traced || raw_syscall(SYS_fcntl, fd, F_GETFL) & O_NONBLOCK ||
	    raw_syscall(SYS_ppoll, &(struct pollfd){ fd, POLLIN, 0 }, 1, &(struct timespec){ 0 },
			NULL, 0))
		return;
	waiting = call->record;
	text_append(waiting.text, sizeof(waiting.text), ") waits");
	trace_write(&waiting);
	call->record.time = clock_now();
}

void call_show_error(struct call *call, int error)
{
	if (errno_name(error))
		call_print(call, " %s", errno_name(error));
	else
		call_print(call, " errno %d", error);
}

void call_end(struct call *call, int error)
{
	/* A program that spins on a non-blocking channel would bury all else. */
	if (!call->traced ||
	    (error == EAGAIN && call_infos[call->subject.name].traits & CALL_POLLS))
		return;
	if (call->by_librdmacm)
		call_print(call, " (by librdmacm)");
	call->record.qpn = call->subject.qpn;
	call->record.duration = clock_now() - call->record.time;
	trace_write(&call->record);
}
