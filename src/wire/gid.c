#include "wire/gid.h"

union ibv_gid gid_from_ip(int family, const void *address)
{
	union ibv_gid gid;

	if (family == AF_INET)
		return gid_from_ipv4(address);
	memcpy(&gid, address, sizeof(gid));
	return gid;
}

union ibv_gid gid_from_sockaddr(const union ip_address *address)
{
	if (address->any.sa_family == AF_INET)
		return gid_from_ipv4(&address->v4.sin_addr);
	return gid_from_ip(AF_INET6, &address->v6.sin6_addr);
}

socklen_t gid_to_sockaddr(const union ibv_gid *gid, uint16_t port, union ip_address *address)
{
	memset(address, 0, sizeof(*address));
	address->v4.sin_port = htobe16(port);
	if (gid_is_ipv4(gid)) {
		address->any.sa_family = AF_INET;
		memcpy(&address->v4.sin_addr, gid->raw + 12, 4);
		return sizeof(address->v4);
	}
	address->any.sa_family = AF_INET6;
	memcpy(&address->v6.sin6_addr, gid, sizeof(*gid));
	return sizeof(address->v6);
}

int gid_parse(const char *text, union ibv_gid *gid)
{
	int family = strchr(text, ':') ? AF_INET6 : AF_INET;
	struct in6_addr address;

	if (inet_pton(family, text, &address) != 1)
		return -EINVAL;
	*gid = gid_from_ip(family, &address);
	return 0;
}

struct gid_text gid_format(const union ibv_gid *gid)
{
	struct gid_text result;

	if (gid_is_ipv4(gid))
		inet_ntop(AF_INET, gid->raw + 12, result.text, sizeof(result.text));
	else
		inet_ntop(AF_INET6, gid->raw, result.text, sizeof(result.text));
	return result;
}
