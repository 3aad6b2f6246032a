#include "transport/service.h"

#include "base/compat.h"
#include "wire/opcode.h"

#define HAS(request) (1U << IBV_WR_##request)
#define UD_REQUESTS (HAS(SEND) | HAS(SEND_WITH_IMM))
#define UC_REQUESTS \
	(UD_REQUESTS | HAS(RDMA_WRITE) | HAS(RDMA_WRITE_WITH_IMM) | HAS(LOCAL_INV) | HAS(BIND_MW))
#define RC_REQUESTS                                                                    \
	(UC_REQUESTS | HAS(SEND_WITH_INV) | HAS(RDMA_READ) | HAS(ATOMIC_CMP_AND_SWP) | \
	 HAS(ATOMIC_FETCH_AND_ADD) | HAS(ATOMIC_WRITE) | HAS(FLUSH))

static const struct service_traits services[] = {
	[IBV_QPT_RC] = { SERVICE_RC, 0, .reliable = true, .connected = true,
			 .one_destination = true, .responds = true, .requests = RC_REQUESTS },
	[IBV_QPT_UC] = { SERVICE_UC, 1, .connected = true, .one_destination = true,
			 .responds = true, .requests = UC_REQUESTS },
	[IBV_QPT_UD] = { SERVICE_UD, 2, .responds = true, .requests = UD_REQUESTS },
	[IBV_QPT_XRC_SEND] = { SERVICE_XRC, 0, .reliable = true, .connected = true,
			       .ignored = IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER,
			       .requests = RC_REQUESTS },
	[IBV_QPT_XRC_RECV] = { SERVICE_XRC, 0, .reliable = true, .connected = true,
			       .responds = true, .selects_srq = true,
			       .ignored = IBV_QP_MAX_QP_RD_ATOMIC | IBV_QP_RETRY_CNT |
					  IBV_QP_RNR_RETRY },
};

const struct service_traits *service_find(enum ibv_qp_type type)
{
	if ((size_t)type >= ARRAY_SIZE(services))
		return NULL;
	return services[type].requests || services[type].responds ? &services[type] : NULL;
}
