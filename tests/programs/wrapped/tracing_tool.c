/* A preloaded tool that wraps the pointers of the program's first context. */
#include <dlfcn.h>

#include "wrapper.h"

struct wrapper *const tracing_tool = &wrapper;

struct ibv_context *ibv_open_device(struct ibv_device *device)
{
	__typeof__(ibv_open_device) *next = dlsym(RTLD_NEXT, "ibv_open_device");
	struct ibv_context *context = next(device);

	if (context)
		wrap_after("open", context);
	return context;
}

struct ibv_cq *ibv_create_cq(struct ibv_context *context, int cqe, void *cq_context,
			     struct ibv_comp_channel *channel, int comp_vector)
{
	__typeof__(ibv_create_cq) *next = dlsym(RTLD_NEXT, "ibv_create_cq");
	struct ibv_cq *cq = next(context, cqe, cq_context, channel, comp_vector);

	if (cq)
		wrap_after("cq", context);
	return cq;
}
