/* An identifier as programs see it. Each `out` must be zeroed. */
#pragma once

#include "mgmt/cm.h"

/* An AF_IB address. The kernel's headers for programs lack it. */
struct cm_sockaddr_ib {
	sa_family_t family;
	__be16 pkey;
	__be32 flow_info;
	union ibv_gid gid;
	__be64 service_id, service_id_mask;
	uint64_t scope;
};

/* Returns 0 for a family that rdma_cm does not know. */
static inline uint16_t cm_address_size(sa_family_t family)
{
	switch (family) {
	case AF_INET:
		return sizeof(struct sockaddr_in);
	case AF_INET6:
		return sizeof(struct sockaddr_in6);
	case AF_IB:
		return sizeof(struct cm_sockaddr_ib);
	default:
		return 0;
	}
}

void cm_query_route(const struct cm *cm, const struct cm_id *id,
		    struct rdma_ucm_query_route_resp *out);
void cm_query_addresses(const struct cm *cm, const struct cm_id *id,
			struct rdma_ucm_query_addr_resp *out);
void cm_query_gids(const struct cm *cm, const struct cm_id *id,
		   struct rdma_ucm_query_addr_resp *out);
/* Returns the response's length, which leaves the path out unless `room` has space for it. */
size_t cm_query_path(const struct cm_id *id, struct rdma_ucm_query_path_resp *out, size_t room);
/* The attributes that take the identifier's QP to `state`. */
int cm_query_qp_attr(const struct cm *cm, const struct cm_id *id, uint32_t state,
		     struct ib_uverbs_qp_attr *out);

/* A row of `rdma resource show cm_id`. */
struct cm_id_summary {
	uint32_t handle, process;
	uint32_t qpn; /* 0 until it connects or accepts */
	uint16_t port_space;
	uint8_t qp_type;
	uint8_t state; /* as the kernel numbers them */
	union ip_address source, destination;
};

/* Gives the device's first identifier from handle `first` on. Returns false if there is none. */
bool cm_next_summary(const struct cm *cm, unsigned int device, uint32_t first,
		     struct cm_id_summary *summary);
