/* Host names in a cluster. A host's name is looked up as its first address, in digits. */
#include <netdb.h>
#include <stdlib.h>
#include <sys/utsname.h>

#include "preload/cluster.h"
#include "preload/wrap.h"

WRAP(int, gethostname, (char *name, size_t size))
{
	const struct host_entry *own = cluster_own_host();

	if (likely(!own))
		return NEXT(gethostname)(name, size);
	memcpy(name, own->name, min_u64(size, strlen(own->name) + 1));
	return (int)to_libc(size > strlen(own->name) ? 0 : -ENAMETOOLONG);
}

WRAP(int, __gethostname_chk, (char *name, size_t size, size_t room))
{
	return size > room ? NEXT(__gethostname_chk)(name, size, room)
			   : wrap_gethostname(name, size);
}

WRAP(int, uname, (struct utsname * system))
{
	const struct host_entry *own = cluster_own_host();
	int result = NEXT(uname)(system);

	if (own && !result)
		copy_string(system->nodename, sizeof(own->name), own->name);
	return result;
}

struct known_host {
	const char *name; /* NULL if it is none of the cluster's */
	struct gid_text address;
};

static struct known_host find_by_name(const char *name)
{
	const struct host_list *hosts = &cluster_view()->hosts;
	int host = name ? host_list_find(hosts, name) : -ENOENT;
	union ibv_gid address;

	if (host < 0)
		return (struct known_host){ 0 };
	address = host_address(host, 0);
	return (struct known_host){ hosts->entries[host].name, gid_format(&address) };
}

static struct known_host find_by_address(const union ibv_gid *address)
{
	const struct host_list *hosts = &cluster_view()->hosts;
	int host = host_list_find_address(hosts, address);

	if (host < 0)
		return (struct known_host){ 0 };
	return (struct known_host){ hosts->entries[host].name, gid_format(address) };
}

static struct known_host find_by_ipv4(const void *address, socklen_t length, int family)
{
	union ibv_gid gid = { 0 };

	if (address && family == AF_INET && length == sizeof(struct in_addr))
		gid = gid_from_ipv4(address);
	return find_by_address(&gid);
}

/* freeaddrinfo() frees the canonical name by itself. */
static void set_canonical_name(struct addrinfo *first, const char *name)
{
	char *copy = first->ai_canonname ? strdup(name) : NULL;

	if (!copy)
		return;
	free(first->ai_canonname);
	first->ai_canonname = copy;
}

WRAP(int, getaddrinfo,
     (const char *name, const char *service, const struct addrinfo *hints, struct addrinfo **list))
{
	struct known_host host = find_by_name(name);
	struct addrinfo numeric = hints ? *hints : (struct addrinfo){ 0 };
	int error;

	if (likely(!host.name) || numeric.ai_flags & AI_NUMERICHOST)
		return NEXT(getaddrinfo)(name, service, hints, list);
	/* libc would see no IPv4 interface where there is only loopback. */
	numeric.ai_flags = (numeric.ai_flags & ~AI_ADDRCONFIG) | AI_NUMERICHOST;
	error = NEXT(getaddrinfo)(host.address.text, service, &numeric, list);
	if (!error)
		set_canonical_name(*list, host.name);
	return error;
}

WRAP(int, getnameinfo,
     (const struct sockaddr *address, socklen_t length, char *name, socklen_t name_size,
      char *service, socklen_t service_size, int flags))
{
	struct known_host host = { 0 };

	if (address && length >= sizeof(struct sockaddr_in) && name && name_size &&
	    !(flags & NI_NUMERICHOST))
		host = find_by_ipv4(&((const struct sockaddr_in *)address)->sin_addr,
				    sizeof(struct in_addr), address->sa_family);
	if (likely(!host.name))
		return NEXT(getnameinfo)(address, length, name, name_size, service, service_size,
					 flags);
	if (strlen(host.name) >= name_size)
		return EAI_OVERFLOW;
	copy_string(name, name_size, host.name);
	if (!service || !service_size)
		return 0;
	return NEXT(getnameinfo)(address, length, NULL, 0, service, service_size,
				 flags & ~NI_NAMEREQD);
}

static const char *name_to_look_up(const struct known_host *host, const char *name)
{
	return host->name ? host->address.text : name;
}

static struct hostent *with_name(struct hostent *entry, const struct known_host *host)
{
	if (entry && host->name)
		entry->h_name = (char *)host->name;
	return entry;
}

WRAP(struct hostent *, gethostbyname, (const char *name))
{
	struct known_host host = find_by_name(name);

	return with_name(NEXT(gethostbyname)(name_to_look_up(&host, name)), &host);
}

WRAP(struct hostent *, gethostbyname2, (const char *name, int family))
{
	struct known_host host = find_by_name(name);

	return with_name(NEXT(gethostbyname2)(name_to_look_up(&host, name), family), &host);
}

WRAP(struct hostent *, gethostbyaddr, (const void *address, socklen_t length, int family))
{
	struct known_host host = find_by_ipv4(address, length, family);

	if (likely(!host.name))
		return NEXT(gethostbyaddr)(address, length, family);
	return with_name(NEXT(gethostbyname)(host.address.text), &host);
}

#define RESULT_PARAMETERS \
	struct hostent *entry, char *buffer, size_t size, struct hostent **result, int *cause
#define RESULT_ARGUMENTS entry, buffer, size, result, cause

static int name_result(int error, struct hostent **result, const struct known_host *host)
{
	if (!error)
		with_name(*result, host);
	return error;
}

WRAP(int, gethostbyname_r, (const char *name, RESULT_PARAMETERS))
{
	struct known_host host = find_by_name(name);

	return name_result(NEXT(gethostbyname_r)(name_to_look_up(&host, name), RESULT_ARGUMENTS),
			   result, &host);
}

WRAP(int, gethostbyname2_r, (const char *name, int family, RESULT_PARAMETERS))
{
	struct known_host host = find_by_name(name);

	return name_result(
		NEXT(gethostbyname2_r)(name_to_look_up(&host, name), family, RESULT_ARGUMENTS),
		result, &host);
}

WRAP(int, gethostbyaddr_r, (const void *address, socklen_t length, int family, RESULT_PARAMETERS))
{
	struct known_host host = find_by_ipv4(address, length, family);

	if (likely(!host.name))
		return NEXT(gethostbyaddr_r)(address, length, family, RESULT_ARGUMENTS);
	return name_result(NEXT(gethostbyname_r)(host.address.text, RESULT_ARGUMENTS), result,
			   &host);
}
