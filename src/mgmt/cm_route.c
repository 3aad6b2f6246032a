#include "mgmt/cm_route.h"

#include "mgmt/cm_bind.h"
#include "mgmt/cm_faults.h"
#include "mgmt/cm_id.h"
#include "mgmt/cm_neighbour.h"
#include "wire/packet.h"

static bool is_ip(const union ip_address *address)
{
	return address->any.sa_family == AF_INET || address->any.sa_family == AF_INET6;
}

/* The device's first address of the destination's IP version, and if possible of its scope. */
static int choose_source(const struct device *device, const union ibv_gid *destination,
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

/* A path through a device. With a negative `device`, the host has a route that no device serves. */
struct cm_path {
	int device;
	struct flow flow;
};

static int find_remote_path(struct cm *cm, const struct cm_id *id, struct cm_path *path)
{
	struct flow *flow = &path->flow;
	struct cm_route route = { .destination = flow->dgid,
				  .scope = id->destination.v6.sin6_scope_id,
				  .device = id->device,
				  .source = flow->sgid,
				  .hop_limit = DEFAULT_HOP_LIMIT };
	bool multicast = gid_is_multicast(&flow->dgid);
	int error = cm->ops->route(cm, &route);
	const struct device *device;

	/* Any device can serve a group, with or without a route. */
	if (multicast && route.device < 0)
		route.device = 0;
	if (error && !multicast)
		return error;
	path->device = -1;
	if (route.device < 0)
		return 0;
	device = &cm->state->devices[route.device];
	if (!multicast && !device_on_wire(device))
		return 0;
	if (id->device < 0) {
		flow->sgid = route.source;
		if (device_find_gid(device, &flow->sgid) < 0 &&
		    choose_source(device, &flow->dgid, &flow->sgid))
			return 0;
	}
	path->device = route.device;
	if (!multicast)
		flow->hop_limit = route.hop_limit;
	return 0;
}

/* An unbound identifier takes the host's adapter in the destination's subnet, or else its first. */
static void find_cluster_path(const struct cm *cm, const struct cm_id *id, struct cm_path *path)
{
	const struct state *state = cm->state;
	const union ibv_gid *destination = &path->flow.dgid;
	int peer = host_list_find_address(&state->settings.hosts, destination);

	path->device = -1;
	if (!gid_is_multicast(destination) && (peer < 0 || peer == id->host))
		return;
	path->device = id->device;
	if (path->device >= 0)
		return;
	if (peer >= 0)
		path->device =
			state_find_host_device(state, id->host, address_adapter(destination));
	if (path->device < 0)
		path->device = cm_first_device(cm, id->host);
	if (path->device >= 0 &&
	    choose_source(&state->devices[path->device], destination, &path->flow.sgid))
		path->device = -1;
}

/* Returns the routing table's error. */
static int find_path(struct cm *cm, const struct cm_id *id, struct cm_path *path)
{
	union ibv_gid address = gid_from_sockaddr(&id->destination);
	struct flow *flow = &path->flow;

	*flow = id->flow;
	path->device = cm_find_local(cm, id->host, &address, &flow->dgid);
	if (path->device < 0) {
		flow->dgid = address;
		if (!state_is_cluster(cm->state))
			return find_remote_path(cm, id, path);
		find_cluster_path(cm, id, path);
		return 0;
	}
	if (id->device < 0)
		flow->sgid = flow->dgid;
	else
		path->device =
			gid_is_ipv4(&flow->sgid) == gid_is_ipv4(&flow->dgid) ? id->device : -1;
	return 0;
}

static void set_host(union ip_address *address, const union ibv_gid *gid, uint32_t scope)
{
	gid_to_sockaddr(gid, sockaddr_port(address), address);
	if (gid_is_link_local(gid))
		address->v6.sin6_scope_id = scope;
}

static void set_destination(struct cm_id *id, const union ip_address *destination)
{
	union ibv_gid gid = gid_from_sockaddr(destination), loopback;

	memset(&id->destination, 0, sizeof(id->destination));
	memcpy(&id->destination, destination,
	       destination->any.sa_family == AF_INET ? sizeof(destination->v4)
						     : sizeof(destination->v6));
	if (!gid_is_wildcard(&gid))
		return;
	gid_parse(destination->any.sa_family == AF_INET ? "127.0.0.1" : "::1", &loopback);
	set_host(&id->destination, &loopback, 0);
}

static bool is_own_loopback(const struct cm *cm, const union ibv_gid *address)
{
	return gid_is_loopback(address) &&
	       !(state_is_cluster(cm->state) && address_is_in_cluster_range(address));
}

static void report_no_device(struct cm *cm, struct cm_id *id, const union ibv_gid *wanted,
			     struct reason *reason)
{
	cm_raise(cm, id, EVENT_ADDR_ERROR, -ENODEV);
	because(reason, 0,
		cm_first_device(cm, id->host) < 0
			? "no device is plugged in to reach %s; run `uroce link NAME add`"
		: state_is_cluster(cm->state)
			? "no host of the cluster has the address %s; `uroce status` lists them"
		: device_on_wire(&cm->state->devices[0])
			? "no device reaches %s; check `ip route get`, and give that interface with --netdev"
			: "uroce0: the local device cannot reach %s, which is another host; add --netdev IF",
		gid_format(wanted).text);
}

int cm_resolve_address(struct cm *cm, struct cm_id *id, const union ip_address *source,
		       const union ip_address *destination, uint32_t timeout_ms,
		       struct reason *reason)
{
	union ip_address any = { .any.sa_family = destination->any.sa_family };
	int error = is_ip(destination) ? 0 : -EINVAL;
	union ibv_gid wanted;
	struct cm_path path;

	if (!error && id->state == CM_IDLE)
		error = cm_bind(cm, id, source->any.sa_family ? source : &any);
	if (error || id->state != CM_ADDRESS_BOUND ||
	    id->source.any.sa_family != destination->any.sa_family)
		return error ? error : -EINVAL;
	set_destination(id, destination);
	wanted = gid_from_sockaddr(&id->destination);
	error = find_path(cm, id, &path);
	if (error)
		return because(reason, -error, "no route to %s: %s; add one with `ip route`%s",
			       gid_format(&wanted).text, strerror(-error),
			       device_on_wire(&cm->state->devices[0])
				       ? ""
				       : ", and give its interface with --netdev");
	if (path.device < 0) {
		report_no_device(cm, id, &wanted, reason);
		return 0;
	}
	if (cm_draw_fault(cm, STEP_ADDRESS, path.device, &wanted) == CONNECTION_SILENCE) {
		cm_raise(cm, id, EVENT_ADDR_ERROR, -ETIMEDOUT);
		return 0;
	}
	if (id->device < 0)
		set_host(&id->source, is_own_loopback(cm, &wanted) ? &wanted : &path.flow.sgid,
			 id->destination.v6.sin6_scope_id);
	cm_id_set_device(cm, id, path.device);
	id->flow = path.flow;
	cm_find_neighbour(cm, id, timeout_ms);
	return 0;
}

void cm_resolve_return_route(struct cm *cm, struct cm_id *id)
{
	struct cm_path path = { .flow = id->flow };

	if (state_find_owner(cm->state, id->device, &id->flow.dgid) < 0 &&
	    !find_remote_path(cm, id, &path))
		id->flow.hop_limit = path.flow.hop_limit;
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
	if (cm_draw_fault(cm, STEP_ROUTE, id->device, &id->flow.dgid) == CONNECTION_SILENCE) {
		cm_raise(cm, id, EVENT_ROUTE_ERROR, -ETIMEDOUT);
		return 0;
	}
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
	/* An address that has been removed gets an invalid index, which the QP refuses. */
	struct ib_uverbs_ah_attr attr = { .grh = { .flow_label = id->flow.label,
						   .sgid_index = index < 0 ? GID_TABLE_SIZE : index,
						   .hop_limit = id->flow.hop_limit,
						   .traffic_class = id->flow.traffic_class },
					  .is_global = true,
					  .port_num = PORT_NUMBER };

	memcpy(attr.grh.dgid, destination, sizeof(attr.grh.dgid));
	return attr;
}

/* Only reports the group's address. Packets arrive once librdmacm attaches a QP to it. */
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
