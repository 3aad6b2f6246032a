/* Ports, addresses, routes and multicast groups. */
#include "mgmt/cm_internal.h"
#include "wire/packet.h"

#define FIRST_EPHEMERAL_PORT 32768
#define EPHEMERAL_PORTS 28232
#define MAX_BACKLOG 1024

static bool is_ip(const union ip_address *address)
{
	return address->any.sa_family == AF_INET || address->any.sa_family == AF_INET6;
}

static bool is_wildcard(const union ip_address *address)
{
	union ibv_gid gid = gid_from_sockaddr(address);

	return gid_is_wildcard(&gid);
}

static bool same_host(const union ip_address *a, const union ip_address *b)
{
	union ibv_gid first = gid_from_sockaddr(a), second = gid_from_sockaddr(b);

	return gid_equal(&first, &second);
}

static struct list *port_bucket(struct cm *cm, uint16_t port)
{
	return &cm->by_port[port % CM_BUCKETS];
}

static bool holds_port(const struct cm_id *id, uint16_t port_space, uint16_t port)
{
	return id->port_space == port_space && sockaddr_port(&id->source) == port;
}

/* The errors are Linux's, odd as the first one is. */
static int check_port(struct cm *cm, const struct cm_id *id, uint16_t port, bool reuses)
{
	list_for_each(other, port_bucket(cm, port), struct cm_id, by_port) {
		if (other == id || !holds_port(other, id->port_space, port) ||
		    (reuses && other->reuses_address) ||
		    (id->family_only && other->family_only &&
		     id->source.any.sa_family != other->source.any.sa_family))
			continue;
		if (is_wildcard(&id->source) || is_wildcard(&other->source))
			return -EADDRNOTAVAIL;
		if (same_host(&id->source, &other->source))
			return -EADDRINUSE;
	}
	return 0;
}

static int claim_port(struct cm *cm, struct cm_id *id)
{
	uint16_t port = sockaddr_port(&id->source);
	uint32_t start = cm_random(cm) % EPHEMERAL_PORTS;
	int error = port ? check_port(cm, id, port, id->reuses_address) : -EADDRNOTAVAIL;

	for (uint32_t i = 0; error && !sockaddr_port(&id->source) && i < EPHEMERAL_PORTS; i++) {
		port = FIRST_EPHEMERAL_PORT + (start + i) % EPHEMERAL_PORTS;
		error = check_port(cm, id, port, false) ? -EADDRNOTAVAIL : 0;
	}
	if (error)
		return error;
	id->source.v4.sin_port = htobe16(port);
	list_append(port_bucket(cm, port), &id->by_port);
	return 0;
}

/* A loopback address that is no GID, as on a device on the wire, stands for GID 0. */
static int find_local(const struct cm *cm, const union ibv_gid *address, union ibv_gid *gid)
{
	int device = state_find_owner(cm->state, 0, address);

	if (device < 0)
		return -ENODEV;
	*gid = device_find_gid(&cm->state->devices[device], address) >= 0
		       ? *address
		       : cm->state->devices[device].gids[0].gid;
	return gid_is_zero(gid) ? -ENODEV : device;
}

int cm_bind(struct cm *cm, struct cm_id *id, const union ip_address *address)
{
	union ibv_gid gid = gid_from_sockaddr(address), sgid = { 0 };
	int device = -1, error;

	if (!is_ip(address))
		return -EAFNOSUPPORT;
	if (id->state != CM_IDLE)
		return -EINVAL;
	if (!gid_is_wildcard(&gid) && (device = find_local(cm, &gid, &sgid)) < 0) {
		/* Middleware tries every address of the host, so this is no warning. */
		log_info("cannot bind to %s: no device has that address", gid_format(&gid).text);
		return -EADDRNOTAVAIL;
	}
	/* As on Linux, a loopback address that is no GID gets no device yet; libfabric goes by
	 * that. */
	if (!gid_equal(&gid, &sgid) && device >= 0 && device_on_wire(&cm->state->devices[device]))
		device = -1;
	id->source = *address;
	if (!id->family_only_set)
		id->family_only = address->any.sa_family == AF_INET;
	error = claim_port(cm, id);
	if (error) {
		memset(&id->source, 0, sizeof(id->source));
		return error;
	}
	id->device = device;
	id->flow.sgid = sgid;
	id->state = CM_ADDRESS_BOUND;
	return 0;
}

int cm_listen(struct cm *cm, struct cm_id *id, uint32_t backlog)
{
	int error = 0;

	if (id->state == CM_IDLE)
		error = cm_bind(cm, id, &(union ip_address){ .any.sa_family = AF_INET });
	if (error || id->state != CM_ADDRESS_BOUND)
		return error ? error : -EINVAL;
	error = check_port(cm, id, sockaddr_port(&id->source), false);
	if (error)
		return error;
	id->reuses_address = false;
	id->backlog = backlog && backlog < MAX_BACKLOG ? backlog : MAX_BACKLOG;
	id->state = CM_LISTENING;
	return 0;
}

struct cm_id *cm_find_listener(struct cm *cm, uint16_t port_space, const union ip_address *address)
{
	uint16_t port = sockaddr_port(address);

	list_for_each(id, port_bucket(cm, port), struct cm_id, by_port) {
		if (id->state != CM_LISTENING || !holds_port(id, port_space, port))
			continue;
		if (is_wildcard(&id->source)
			    ? !id->family_only || id->source.any.sa_family == address->any.sa_family
			    : same_host(&id->source, address))
			return id;
	}
	return NULL;
}

/* The device's best address of the destination's IP version. */
static int find_source_like(const struct device *device, const union ibv_gid *destination,
			    union ibv_gid *source)
{
	int error = -ENODEV;

	for (uint32_t i = 0; i < device->gids_used; i++) {
		const union ibv_gid *gid = &device->gids[i].gid;

		if (gid_is_zero(gid) || gid_is_ipv4(gid) != gid_is_ipv4(destination) ||
		    (!error && gid_is_link_local(gid) != gid_is_link_local(destination)))
			continue;
		if (error || gid_is_link_local(source) != gid_is_link_local(destination))
			*source = *gid;
		error = 0;
	}
	return error;
}

static int find_remote(struct cm *cm, const struct cm_id *id, struct flow *flow)
{
	bool multicast = gid_is_multicast(&flow->dgid);
	int device = id->device;

	if (device < 0)
		device = cm->ops->route(cm, &flow->dgid, id->destination.v6.sin6_scope_id,
					&flow->sgid);
	if (device < 0 && multicast)
		device = 0;
	if (device < 0 || !(multicast || device_on_wire(&cm->state->devices[device])))
		return -ENODEV;
	if (id->device < 0 && device_find_gid(&cm->state->devices[device], &flow->sgid) < 0 &&
	    find_source_like(&cm->state->devices[device], &flow->dgid, &flow->sgid))
		return -ENODEV;
	return device;
}

/* Returns the device, and fills in both GIDs. */
static int find_path(struct cm *cm, const struct cm_id *id, struct flow *flow)
{
	union ibv_gid address = gid_from_sockaddr(&id->destination);
	int device = find_local(cm, &address, &flow->dgid);

	if (device < 0) {
		flow->dgid = address;
		return find_remote(cm, id, flow);
	}
	if (id->device >= 0)
		return gid_is_ipv4(&flow->sgid) == gid_is_ipv4(&flow->dgid) ? id->device : -ENODEV;
	flow->sgid = flow->dgid;
	return device;
}

static void set_host(union ip_address *address, const union ibv_gid *gid, uint32_t scope)
{
	gid_to_sockaddr(gid, sockaddr_port(address), address);
	if (gid_is_link_local(gid))
		address->v6.sin6_scope_id = scope;
}

static void set_destination(struct cm_id *id, const union ip_address *destination)
{
	union ibv_gid loopback;

	memset(&id->destination, 0, sizeof(id->destination));
	memcpy(&id->destination, destination,
	       destination->any.sa_family == AF_INET ? sizeof(destination->v4)
						     : sizeof(destination->v6));
	if (!is_wildcard(destination))
		return;
	gid_parse(destination->any.sa_family == AF_INET ? "127.0.0.1" : "::1", &loopback);
	set_host(&id->destination, &loopback, 0);
}

int cm_resolve_address(struct cm *cm, struct cm_id *id, const union ip_address *source,
		       const union ip_address *destination, struct reason *reason)
{
	union ip_address any = { .any.sa_family = destination->any.sa_family };
	union ibv_gid wanted;
	struct flow flow;
	int device, error = is_ip(destination) ? 0 : -EINVAL;

	if (!error && id->state == CM_IDLE)
		error = cm_bind(cm, id, source->any.sa_family ? source : &any);
	if (error || id->state != CM_ADDRESS_BOUND ||
	    id->source.any.sa_family != destination->any.sa_family)
		return error ? error : -EINVAL;
	set_destination(id, destination);
	wanted = gid_from_sockaddr(&id->destination);
	flow = id->flow;
	device = find_path(cm, id, &flow);
	if (device < 0) {
		cm_raise(cm, id, EVENT_ADDR_ERROR, device);
		because(reason, 0,
			device_on_wire(&cm->state->devices[0])
				? "no device reaches %s; check `ip route get`, and give that interface with --netdev"
				: "uroce0: the local device cannot reach %s, which is another host; add --netdev IF",
			gid_format(&wanted).text);
		return 0;
	}
	if (id->device < 0)
		set_host(&id->source, gid_is_loopback(&wanted) ? &wanted : &flow.sgid,
			 id->destination.v6.sin6_scope_id);
	id->device = device;
	id->flow = flow;
	id->state = CM_ADDRESS_RESOLVED;
	cm_raise(cm, id, EVENT_ADDR_RESOLVED, 0);
	return 0;
}

/* The messages and the QP both take their source port, and so their bond member, from the label. */
void cm_set_flow_label(struct cm_id *id, uint32_t label)
{
	label &= FLOW_LABEL_MASK;
	if (!label)
		label = flow_label_from_ports(sockaddr_port(&id->source),
					      sockaddr_port(&id->destination));
	id->flow.label = label ? label : 1;
	id->flow.source_port = flow_label_to_port(id->flow.label);
}

int cm_resolve_route(struct cm *cm, struct cm_id *id)
{
	if (id->state != CM_ADDRESS_RESOLVED)
		return -EINVAL;
	cm_set_flow_label(id, id->source.any.sa_family == AF_INET6
				      ? be32toh(id->source.v6.sin6_flowinfo
							? id->source.v6.sin6_flowinfo
							: id->destination.v6.sin6_flowinfo)
				      : 0);
	id->connection.mtu = cm->state->devices[id->device].mtu;
	id->state = CM_ROUTE_RESOLVED;
	cm_raise(cm, id, EVENT_ROUTE_RESOLVED, 0);
	return 0;
}

struct ib_uverbs_ah_attr cm_address_vector(const struct cm *cm, const struct cm_id *id,
					   const union ibv_gid *destination)
{
	int index = device_find_gid(&cm->state->devices[id->device], &id->flow.sgid);
	/* If the address has gone, so has its index, and the QP will refuse this one. */
	struct ib_uverbs_ah_attr attr = { .grh = { .flow_label = id->flow.label,
						   .sgid_index = index < 0 ? GID_TABLE_SIZE : index,
						   .hop_limit = id->flow.hop_limit,
						   .traffic_class = id->flow.traffic_class },
					  .is_global = true,
					  .port_num = PORT_NUMBER };

	memcpy(attr.grh.dgid, destination, sizeof(attr.grh.dgid));
	return attr;
}

/* Joining only names the group. Attaching a QP is what makes packets arrive. */
int cm_join(struct cm *cm, struct cm_id *id, const union ip_address *group, uint64_t uid,
	    uint32_t *handle, struct reason *reason)
{
	union ibv_gid gid = gid_from_sockaddr(group);
	struct rdma_ucm_ud_param *parameters;
	struct cm_id *membership;
	int error;

	if (!is_ip(group) || !cm_is_datagram(id) || id->device < 0 ||
	    (id->state != CM_ADDRESS_BOUND && id->state != CM_ADDRESS_RESOLVED))
		return -EINVAL;
	if (!gid_is_multicast(&gid) || gid_is_ipv4(&gid) != gid_is_ipv4(&id->flow.sgid))
		return because(
			reason, EINVAL,
			"cannot join %s from %s; give a multicast address of the same IP version",
			gid_format(&gid).text, gid_format(&id->flow.sgid).text);
	error = cm_id_create(cm, id->channel, id->port_space, IBV_QPT_RC, &membership);
	if (error)
		return error;
	membership->state = CM_MEMBERSHIP;
	membership->parent = id;
	membership->uid = uid;
	*handle = membership->handle;
	parameters = &cm_raise(cm, membership, EVENT_MULTICAST_JOIN, 0)->param.ud;
	parameters->qp_num = MULTICAST_QPN;
	parameters->qkey = id->qkey;
	parameters->ah_attr = cm_address_vector(cm, id, &gid);
	return 0;
}
