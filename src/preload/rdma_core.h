/*
 * How a function of libibverbs or librdmacm is wrapped.
 *
 * Each wrapper has the function's version, but not as the default. So it takes the calls of
 * whatever was linked to the library, while dlsym() and weak references still find nothing where
 * the library is missing, and programs of libibverbs' first ABI keep their own functions.
 */
#pragma once

#include "calls/wrapper.h"
#include "preload/versions.h"

struct rdma_function {
	struct wrapped wrapped;
	const void *wrapper;
};

typedef void *load_fn(const char *file, int flags);

/* The function that `caller` would reach without us, or NULL if no library has it. */
void *rdma_function_find(struct rdma_function *function, const void *caller) COLD;
/*
 * Before a dlopen(). A program that opens one of the two libraries itself gets its functions from
 * dlsym(), which passes us by. So if calls are watched, this makes their symbols lead to us.
 */
void rdma_core_prepare_for_dlsym(const char *file, int flags, const void *caller, load_fn *load);

/* Begins the definition of wrap_SYMBOL. */
#define RDMA_WRAPPER(version, type, symbol, parameters)                           \
	type wrap_##symbol parameters __attribute__((visibility("default")));     \
	BIND_VERSION(wrap_##symbol, #symbol "@" version);                         \
	static struct rdma_function real_##symbol                                 \
		__attribute__((section("uroce_rdma_core"), used, aligned(8))) = { \
			{ #symbol, NULL, version, "IBVERBS_1.0" }, wrap_##symbol  \
		};                                                                \
	type wrap_##symbol parameters

#define REAL(symbol)                                                                \
	((__typeof__(&wrap_##symbol))(load_relaxed(&real_##symbol.wrapped.function) \
					      ?: rdma_function_find(&real_##symbol, \
								    __builtin_return_address(0))))

/* Declares `real`. dlvsym() finds a wrapper even where the library is missing. */
#define FIND_REAL(symbol, failure)                      \
	__typeof__(&wrap_##symbol) real = REAL(symbol); \
	if (unlikely(!real)) {                          \
		errno = ENOSYS;                         \
		return failure;                         \
	}

#define RDMA_BODY(name, fails, symbol, arguments, show) \
	FIND_REAL(symbol, fails##RESULT(ENOSYS))        \
	WRAPPER_BODY(name, fails, real, arguments, show)

/* For `fails` and `show`, see calls/wrapper.h. */
#define RDMA_CALL_SHOWN(version, fails, type, name, parameters, arguments, show) \
	RDMA_WRAPPER(version, type, name, parameters)                            \
	{                                                                        \
		RDMA_BODY(CALL_##name, fails, name, arguments, show);            \
	}

#define RDMA_CALL(version, fails, type, name, parameters, arguments) \
	RDMA_CALL_SHOWN(version, fails##_, type, name, parameters, arguments, SHOW_ALL arguments)

#define RDMA_VOID_CALL(version, name, parameters, arguments)                         \
	RDMA_WRAPPER(version, void, name, parameters)                                \
	{                                                                            \
		FIND_REAL(name, )                                                    \
		VOID_WRAPPER_BODY(CALL_##name, real, arguments, SHOW_ALL arguments); \
	}

/* For a call that returns a list, whose length is 0 after a failure. */
#define RDMA_LIST_CALL(version, type, name)                                                \
	RDMA_WRAPPER(version, type, name, (int *num_devices))                              \
	{                                                                                  \
		if (num_devices)                                                           \
			*num_devices = 0;                                                  \
		RDMA_BODY(CALL_##name, NULL_, name, (num_devices), SHOW_ALL(num_devices)); \
	}
