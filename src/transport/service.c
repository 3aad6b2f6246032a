#include "transport/service.h"

#include "base/compat.h"
#include "wire/opcode.h"

#define HAS(request) (1U << IBV_WR_##request)
#define UD_REQUESTS (HAS(SEND) | HAS(SEND_WITH_IMM))
#define UC_REQUESTS \
	(UD_REQUESTS | HAS(RDMA_WRITE) | HAS(RDMA_WRITE_WITH_IMM) | HAS(LOCAL_INV) | HAS(BIND_MW))
#define RC_REQUESTS                                                                    \
	(UC_REQUESTS | HAS(SEND_WITH_INV) | HAS(RDMA_READ) | HAS(ATOMIC_CMP_AND_SWP) | \
	 HAS(ATOMIC_FETCH_AND_ADD) | HAS(ATOMIC_WRITE))

static const struct service_traits services[] = {
	[IBV_QPT_RC] = { SERVICE_RC, 0, .reliable = true, .connected = true, RC_REQUESTS },
	[IBV_QPT_UC] = { SERVICE_UC, 1, .reliable = false, .connected = true, UC_REQUESTS },
	[IBV_QPT_UD] = { SERVICE_UD, 2, .reliable = false, .connected = false, UD_REQUESTS },
};

const struct service_traits *service_find(enum ibv_qp_type type)
{
	return (size_t)type < ARRAY_SIZE(services) && services[type].requests ? &services[type]
									      : NULL;
}
