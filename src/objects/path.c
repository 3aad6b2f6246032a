#include "objects/path.h"

#include "link/sockets.h"

int path_find_source(const struct device *device, const struct ibv_ah_attr *attr,
		     union ibv_gid *sgid)
{
	const struct ibv_global_route *route = &attr->grh;

	if (attr->port_num != PORT_NUMBER)
		return refuse(EINVAL, "%s: an address names port %u; give port_num 1", device->name,
			      attr->port_num);
	if (!attr->is_global)
		return refuse(
			EINVAL,
			"%s: a RoCE address needs a GRH, and this one has none; pass a GID index (often -g 0 or -x 0)",
			device->name);
	if (route->sgid_index >= GID_TABLE_SIZE ||
	    gid_is_zero(&device->gids[route->sgid_index].gid))
		return refuse(route->sgid_index >= GID_TABLE_SIZE ? EINVAL : ENODATA,
			      "%s: GID index %u is not in use; `uroce status` lists the GIDs",
			      device->name, route->sgid_index);
	*sgid = device->gids[route->sgid_index].gid;
	if (gid_is_zero(&route->dgid))
		return refuse(EINVAL,
			      "%s: an address has a destination GID of zero; give the peer's GID",
			      device->name);
	if (gid_is_ipv4(sgid) != gid_is_ipv4(&route->dgid))
		return refuse(
			EINVAL,
			"%s: GID index %u (%s) cannot reach %s; pass a GID index of the same IP version",
			device->name, route->sgid_index, gid_format(sgid).text,
			gid_format(&route->dgid).text);
	return 0;
}

int path_open(struct context *context, const struct ibv_ah_attr *attr, uint32_t qpn_label,
	      struct path *path)
{
	const struct device *device = context->device;
	const struct ibv_global_route *route = &attr->grh;
	uint32_t label = route->flow_label & FLOW_LABEL_MASK;
	int error = path_find_source(device, attr, &path->flow.sgid);

	if (error)
		return error;
	path->flow.dgid = route->dgid;
	path->flow.label = label;
	path->flow.source_port = flow_label_to_port(label ? label : qpn_label);
	path->flow.traffic_class = (route->traffic_class & ~ECN_MASK) | ECN_CAPABLE;
	/* Linux gives a unicast RoCE address its route's hop limit, whatever the program asks. */
	path->flow.hop_limit = route->hop_limit && gid_is_multicast(&route->dgid)
				       ? route->hop_limit
				       : DEFAULT_HOP_LIMIT;
	path->device = context->device_index;
	path->socket = -1;
	if (label) /* otherwise a QP keeps the member that the rotation gave it */
		path->affinity = bond_hash(device, &path->flow);
	path_find_owner(path, context->process->client.state);
	if (device_on_wire(device) && !path_is_local(path)) {
		path->socket = source_port_get(&path->flow);
		if (path->socket < 0)
			return path->socket;
	}
	/* The kernel picks for its own bonds, from the port that we really got. */
	if (device->form == FORM_KERNEL_BOND)
		path->affinity = bond_hash(device, &path->flow);
	return 0;
}

void path_close(struct path *path)
{
	source_port_put(&path->socket);
}
