#include "mgmt/cm_bind.h"

#include "mgmt/cm_id.h"

#define FIRST_EPHEMERAL_PORT 32768
#define EPHEMERAL_PORTS 28232
#define MAX_BACKLOG 1024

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

static bool holds_port(const struct cm_id *id, unsigned int host, uint16_t port_space,
		       uint16_t port)
{
	return id->host == host && id->port_space == port_space &&
	       sockaddr_port(&id->source) == port;
}

/* Linux gives EADDRINUSE only for equal addresses, not for an overlap with a wildcard. */
static int check_port(struct cm *cm, const struct cm_id *id, uint16_t port, bool reuses)
{
	list_for_each(other, port_bucket(cm, port), struct cm_id, by_port) {
		if (other == id || !holds_port(other, id->host, id->port_space, port) ||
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

int cm_first_device(const struct cm *cm, unsigned int host)
{
	for_each_host_device(device, cm->state, host)
		if (!device->unplugged)
			return (int)device_index(cm->state, device);
	return -ENODEV;
}

bool cm_uses_gid(struct cm *cm, const union ibv_gid *gid)
{
	list_for_each(id, &cm->on_devices, struct cm_id, on_device)
		if (gid_equal(&id->flow.sgid, gid) || gid_equal(&id->flow.dgid, gid))
			return true;
	return false;
}

/* Only the local device has loopback GIDs. On others, the best GID stands for such an address. */
int cm_find_local(struct cm *cm, unsigned int host, const union ibv_gid *address,
		  union ibv_gid *gid)
{
	int near = cm_first_device(cm, host);
	int index = near < 0 ? near : state_find_owner(cm->state, near, address);
	const struct device *device;

	if (index < 0 || cm->state->devices[index].host != host)
		return -ENODEV;
	device = &cm->state->devices[index];
	if (device_find_gid(device, address) < 0 && cm->ops->adopt_address)
		cm->ops->adopt_address(cm, address);
	*gid = device_find_gid(device, address) >= 0 ? *address
						     : device->gids[device->primary_gid].gid;
	return gid_is_zero(gid) ? -ENODEV : index;
}

static int error_for_no_device(struct cm *cm, const union ibv_gid *address)
{
	/* All devices have the same adapter. */
	bool tells_apart = adapter_has(&cm->state->devices[0].adapter, HABIT_NO_DEVICE_IS_ENODEV);

	return tells_apart && cm->ops->has_address(cm, address) ? -ENODEV : -EADDRNOTAVAIL;
}

int cm_bind(struct cm *cm, struct cm_id *id, const union ip_address *address)
{
	union ibv_gid gid = gid_from_sockaddr(address), sgid = { 0 };
	int device = -1, error;

	if (address->any.sa_family != AF_INET && address->any.sa_family != AF_INET6)
		return -EAFNOSUPPORT;
	if (id->state != CM_IDLE)
		return -EINVAL;
	if (!gid_is_wildcard(&gid) && (device = cm_find_local(cm, id->host, &gid, &sgid)) < 0) {
		/* Middleware tries every address of the host, so this is no warning. */
		log_info("cannot bind to %s: no device has that address", gid_format(&gid).text);
		return cm_first_device(cm, id->host) < 0 ? -ENODEV : error_for_no_device(cm, &gid);
	}
	/* As on Linux, a loopback address that is no GID binds no device; libfabric checks. */
	if (!gid_equal(&gid, &sgid) && device >= 0 &&
	    (device_on_wire(&cm->state->devices[device]) || state_is_cluster(cm->state)))
		device = -1;
	id->source = *address;
	if (!id->family_only_set)
		id->family_only = address->any.sa_family == AF_INET;
	error = claim_port(cm, id);
	if (error) {
		memset(&id->source, 0, sizeof(id->source));
		return error;
	}
	cm_id_set_device(cm, id, device);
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

struct cm_id *cm_find_listener(struct cm *cm, unsigned int host, uint16_t port_space,
			       const union ip_address *address)
{
	uint16_t port = sockaddr_port(address);

	list_for_each(id, port_bucket(cm, port), struct cm_id, by_port) {
		if (id->state != CM_LISTENING || !holds_port(id, host, port_space, port))
			continue;
		if (is_wildcard(&id->source)
			    ? !id->family_only || id->source.any.sa_family == address->any.sa_family
			    : same_host(&id->source, address))
			return id;
	}
	return NULL;
}

bool cm_has_listener(struct cm *cm, unsigned int host, uint16_t port)
{
	list_for_each(id, port_bucket(cm, port), struct cm_id, by_port)
		if (id->state == CM_LISTENING &&
		    holds_port(id, host == NO_HOST ? id->host : host, id->port_space, port))
			return true;
	return false;
}
