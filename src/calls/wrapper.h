/* The body of a function that stands in front of a verb or an rdma_cm call. */
#pragma once

#include "calls/show.h"

/* How calls fail: the result for an error, and the error in a result. All set errno as well. */
#define NULL_RESULT(error) NULL
#define NULL_ERROR(result) ((result) ? 0 : errno)
#define ERRNO_RESULT(error) (error)
#define ERRNO_ERROR(result) ((result) < 0 ? errno : (result))
#define MINUS_ONE_RESULT(error) (-1)
#define MINUS_ONE_ERROR(result) ((result) < 0 ? errno : 0)
#define NEGATED_RESULT(error) (-(error))
#define NEGATED_ERROR(result) ((result) < 0 ? (int)-(result) : 0)

#define EACH_0(action)
#define EACH_1(action, first) action(&call, first);
#define EACH_2(action, first, ...) \
	action(&call, first);      \
	EACH_1(action, __VA_ARGS__)
#define EACH_3(action, first, ...) \
	action(&call, first);      \
	EACH_2(action, __VA_ARGS__)
#define EACH_4(action, first, ...) \
	action(&call, first);      \
	EACH_3(action, __VA_ARGS__)
#define EACH_5(action, first, ...) \
	action(&call, first);      \
	EACH_4(action, __VA_ARGS__)
#define EACH_6(action, first, ...) \
	action(&call, first);      \
	EACH_5(action, __VA_ARGS__)
#define EACH_OF(action, a, b, c, d, e, f, each, ...) each
#define EACH(...) \
	EACH_OF(__VA_ARGS__, EACH_6, EACH_5, EACH_4, EACH_3, EACH_2, EACH_1, EACH_0, )(__VA_ARGS__)

#define SHOW_ALL(...) EACH(SHOW, ##__VA_ARGS__)
#define SHOW_OUTPUTS(...) EACH(SHOW_OUTPUT, ##__VA_ARGS__)

/*
 * `fails` is NULL, ERRNO, MINUS_ONE or NEGATED, with an underscore behind it. `show` describes the
 * arguments to `call`, before `next` can free them.
 */
#define WRAPPER_BODY(name, fails, next, arguments, show)                   \
	struct call call;                                                  \
	__typeof__(next arguments) result;                                 \
	int error, kept = errno;                                           \
                                                                           \
	if (likely(!call_begin(&call, name, __builtin_return_address(0)))) \
		return next arguments;                                     \
	show;                                                              \
	error = call_draw_fault(&call.subject, call.by_librdmacm);         \
	errno = error ? error : kept;                                      \
	result = error ? fails##RESULT(error) : next arguments;            \
	error = fails##ERROR(result);                                      \
	kept = errno;                                                      \
	call_print(&call, ") = ");                                         \
	SHOW_VALUE(&call, result);                                         \
	if (error) {                                                       \
		call_show_error(&call, error);                             \
	} else {                                                           \
		SHOW_OUTPUTS arguments                                     \
	}                                                                  \
	call_end(&call, error);                                            \
	errno = kept;                                                      \
	return result

/* For a call that returns nothing. */
#define VOID_WRAPPER_BODY(name, next, arguments, show)                       \
	struct call call;                                                    \
	bool watched = call_begin(&call, name, __builtin_return_address(0)); \
                                                                             \
	if (watched) {                                                       \
		show;                                                        \
		call_print(&call, ")");                                      \
	}                                                                    \
	next arguments;                                                      \
	if (watched)                                                         \
	call_end(&call, 0)
