#include "link/sockets.h"

#include <linux/filter.h>
#include <netinet/udp.h>
#include <pthread.h>
#include <stdlib.h>

#include "base/compat.h"
#include "base/fd.h"
#include "base/log.h"
#include "base/text.h"

/* After glibc's <netinet/in.h>, which it then does not repeat. */
#include <linux/in6.h>

#define WANTED_BUFFER (16 * MIB) /* net.core.rmem_max caps it */
#define MAX_SOURCE_PORTS 1024
#define SEND_TIMEOUT_US 10000

struct source_port {
	int socket;
	uint32_t users; /* 0 while the entry is free */
	uint16_t wanted, bound;
	bool ipv4;
};

static pthread_mutex_t pool_lock = PTHREAD_MUTEX_INITIALIZER;
static struct source_port pool[MAX_SOURCE_PORTS];
static uint32_t pool_used;

bool socket_offloads_allowed(void)
{
	return text_switch("UROCE_UDP_OFFLOAD", true);
}

static int buffer_request(void)
{
	const char *setting = getenv("UROCE_SOCKET_BUFFER");
	double bytes;
	char word[32];

	text_fold(word, sizeof(word), setting ? setting : "");
	if (!word[0])
		return WANTED_BUFFER;
	if (!text_to_quantity(word, byte_units, &bytes) && bytes >= 64 * KIB && bytes <= 512 * MIB)
		return (int)bytes;
	log_warn("UROCE_SOCKET_BUFFER=%s is no buffer size; give 64K to 512M", word);
	return WANTED_BUFFER;
}

int socket_for_receiving(int family)
{
	int fd = fd_own(socket(family, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));

	if (fd < 0)
		return fd;
	socket_set(fd, SOL_SOCKET, SO_REUSEPORT, 1);
	socket_set(fd, SOL_SOCKET, SO_RCVBUF, buffer_request());
	socket_set(fd, SOL_SOCKET, SO_RXQ_OVFL, 1);
	socket_set(fd, SOL_UDP, UDP_GRO, socket_offloads_allowed());
	socket_set(fd, SOL_IP, IP_PKTINFO, family == AF_INET);
	socket_set(fd, SOL_IP, IP_RECVTOS, 1);
	socket_set(fd, SOL_IP, IP_RECVTTL, 1);
	socket_set(fd, SOL_IP, IP_MULTICAST_ALL, 0);
	if (family == AF_INET)
		return fd;
	socket_set(fd, SOL_IPV6, IPV6_V6ONLY, 0);
	socket_set(fd, SOL_IPV6, IPV6_RECVPKTINFO, 1);
	socket_set(fd, SOL_IPV6, IPV6_RECVTCLASS, 1);
	socket_set(fd, SOL_IPV6, IPV6_RECVHOPLIMIT, 1);
	socket_set(fd, SOL_IPV6, IPV6_FLOWINFO, 1);
	socket_set(fd, SOL_IPV6, IPV6_MULTICAST_ALL, 0);
	socket_set(fd, SOL_UDP, UDP_NO_CHECK6_RX, 1); /* adapters send no UDP checksum */
	return fd;
}

uint32_t socket_capacity(int fd)
{
	socklen_t length = sizeof(int);
	int bytes = 0;

	getsockopt(fd, SOL_SOCKET, SO_RCVBUF, &bytes, &length);
	return bytes;
}

static void configure_for_sending(int fd, bool ipv4)
{
	struct sock_filter drop_all = BPF_STMT(BPF_RET | BPF_K, 0);
	struct sock_fprog filter = { 1, &drop_all };
	struct timeval timeout = { .tv_usec = SEND_TIMEOUT_US };

	setsockopt(fd, SOL_SOCKET, SO_ATTACH_FILTER, &filter, sizeof(filter));
	/* A slow interface holds the sender up for a moment before packets are dropped. */
	setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof(timeout));
	socket_set(fd, SOL_SOCKET, SO_SNDBUF, WANTED_BUFFER);
	socket_set(fd, SOL_SOCKET, SO_REUSEPORT, 1);
	if (ipv4) {
		/* Unconnected and unfragmented, a packet's ID is its place in its batch. */
		socket_set(fd, SOL_IP, IP_MTU_DISCOVER, IP_PMTUDISC_DO);
		socket_set(fd, SOL_IP, IP_MULTICAST_LOOP, 0);
		return;
	}
	socket_set(fd, SOL_IPV6, IPV6_V6ONLY, 1);
	socket_set(fd, SOL_IPV6, IPV6_MTU_DISCOVER, IPV6_PMTUDISC_DO);
	socket_set(fd, SOL_IPV6, IPV6_MULTICAST_LOOP, 0);
	socket_set(fd, SOL_IPV6, IPV6_FLOWINFO_SEND, 1);
}

int socket_bind_port(int fd, bool ipv4, uint16_t port)
{
	union ip_address address = { .v4 = { .sin_family = ipv4 ? AF_INET : AF_INET6,
					     .sin_port = htobe16(port) } };

	return (int)raw_syscall(SYS_bind, fd, &address,
				ipv4 ? sizeof(address.v4) : sizeof(address.v6));
}

void group_warn_of_alias(const union ibv_gid *group)
{
	union ibv_gid alias = *group;

	group_toggle_alias(&alias);
	log_warn(
		"Linux keeps group %s off the wire, so it travels as %s, where only uroce listens; "
		"to reach other adapters use a group in ff0e::/16 (perftest: --MGID)",
		gid_format(group).text, gid_format(&alias).text);
}

static bool manage_label(int fd, const struct flow *flow, uint8_t action)
{
	struct in6_flowlabel_req request = { .flr_label = htobe32(flow->label),
					     .flr_action = action,
					     .flr_share = IPV6_FL_S_ANY,
					     .flr_flags = IPV6_FL_F_CREATE };

	memcpy(&request.flr_dst, &flow->dgid, sizeof(request.flr_dst));
	return !raw_syscall(SYS_setsockopt, fd, SOL_IPV6, IPV6_FLOWLABEL_MGR, &request,
			    sizeof(request));
}

bool socket_lease_label(int fd, const struct flow *flow)
{
	/* The kernel would record a second lease of the same label, and so on without end. */
	return manage_label(fd, flow, IPV6_FL_A_RENEW) || manage_label(fd, flow, IPV6_FL_A_GET);
}

static int open_source_port(struct source_port *entry, bool ipv4, uint16_t wanted)
{
	int fd = fd_own(socket(ipv4 ? AF_INET : AF_INET6, SOCK_DGRAM | SOCK_CLOEXEC, 0));
	uint16_t port = wanted;
	int error;

	if (fd < 0)
		return fd;
	configure_for_sending(fd, ipv4);
	/* Another program may have the port; any other in the range does nearly as well. */
	for (int tries = 0; (error = socket_bind_port(fd, ipv4, port)) == -EADDRINUSE && tries < 64;
	     tries++)
		port = flow_label_to_port((port + 1) & 0x3fff);
	if (error) {
		fd_release(&fd);
		return error;
	}
	*entry = (struct source_port){ fd, 0, wanted, port, ipv4 };
	return 0;
}

static struct source_port *find_entry(bool ipv4, uint16_t port, int *error)
{
	/* Leave the program most of its descriptors; flows beyond that share ports. */
	uint32_t limit = clamp_u64(fd_soft_limit() / 4, 2, MAX_SOURCE_PORTS);
	struct source_port *unused = pool_used < limit ? &pool[pool_used] : NULL;

	for (struct source_port *entry = pool; entry < pool + pool_used; entry++) {
		if (!entry->users)
			unused = entry;
		else if (entry->wanted == port && entry->ipv4 == ipv4)
			return entry;
	}
	for (uint32_t i = 0; !unused && i < pool_used; i++)
		if (pool[(port + i) % pool_used].ipv4 == ipv4)
			return &pool[(port + i) % pool_used];
	if (!unused && pool_used < MAX_SOURCE_PORTS)
		unused = &pool[pool_used];
	*error = unused ? open_source_port(unused, ipv4, port) : -EMFILE;
	if (*error)
		return NULL;
	pool_used += unused == &pool[pool_used];
	return unused;
}

int source_port_get(struct flow *flow)
{
	struct source_port *entry;
	int result = 0;

	if (group_needs_alias(&flow->dgid))
		group_warn_of_alias(&flow->dgid);
	pthread_mutex_lock(&pool_lock);
	entry = find_entry(gid_is_ipv4(&flow->dgid), flow->source_port, &result);
	if (entry) {
		entry->users++;
		flow->source_port = entry->bound;
		result = entry->socket;
	}
	pthread_mutex_unlock(&pool_lock);
	if (result < 0)
		log_warn(
			"cannot open a UDP socket to send to %s: %s; check `ulimit -n` and the address family",
			gid_format(&flow->dgid).text, strerror(-result));
	return result;
}

void source_port_put(int *socket)
{
	if (*socket < 0)
		return;
	pthread_mutex_lock(&pool_lock);
	for (struct source_port *entry = pool; entry < pool + pool_used; entry++)
		if (entry->users && entry->socket == *socket && !--entry->users)
			fd_release(&entry->socket);
	pthread_mutex_unlock(&pool_lock);
	*socket = -1;
}

void source_ports_forget(void)
{
	pthread_mutex_init(&pool_lock, NULL);
	pool_used = 0;
}
