#include "support/captures.h"

#include <assert.h>
#include <glob.h>
#include <limits.h>
#include <net/ethernet.h>
#include <pcap.h>

#include "wire/bytes.h"

/* Returns the protocol that follows. */
static uint8_t read_ip_header(const uint8_t *ip, struct captured *captured)
{
	struct flow *flow = &captured->flow;

	captured->ip_header = ip;
	if (ip[0] >> 4 == 4) {
		*flow = (struct flow){ gid_from_ipv4(ip + 12), gid_from_ipv4(ip + 16),
				       .traffic_class = ip[1], .hop_limit = ip[8] };
		captured->ip_id = get_be16(ip + 4);
		return ip[9];
	}
	*flow = (struct flow){ gid_from_ip(AF_INET6, ip + 8), gid_from_ip(AF_INET6, ip + 24),
			       .label = get_be32(ip) & FLOW_LABEL_MASK,
			       .traffic_class = get_be32(ip) >> 20, .hop_limit = ip[7] };
	captured->ip_id = 0;
	return ip[6];
}

static bool read_frame(const uint8_t *frame, struct captured *captured)
{
	const uint8_t *ip = frame + ETHER_HDR_LEN, *udp;

	if (read_ip_header(ip, captured) != IPPROTO_UDP)
		return false;
	udp = ip + flow_header_size(&captured->flow) - UDP_HEADER_SIZE;
	captured->flow.source_port = get_be16(udp);
	captured->size = get_be16(udp + 4) - UDP_HEADER_SIZE;
	assert(captured->size <= sizeof(captured->bytes));
	memcpy(captured->bytes, udp + UDP_HEADER_SIZE, captured->size);
	return get_be16(udp + 2) == ROCE_UDP_PORT;
}

static unsigned int visit_file(const char *path, void (*visit)(struct captured *captured))
{
	char error[PCAP_ERRBUF_SIZE];
	pcap_t *file = pcap_open_offline(path, error);
	struct captured captured = { .file = strrchr(path, '/') + 1 };
	struct pcap_pkthdr header;
	unsigned int count = 0;

	assert(file && pcap_datalink(file) == DLT_EN10MB);
	for (const uint8_t *frame; (frame = pcap_next(file, &header));)
		if (read_frame(frame, &captured)) {
			visit(&captured);
			count++;
		}
	pcap_close(file);
	return count;
}

unsigned int captures_visit(const char *pattern, void (*visit)(struct captured *captured))
{
	char path[PATH_MAX];
	unsigned int count = 0;
	glob_t found;

	snprintf(path, sizeof(path), "%s/%s.pcap", CAPTURES, pattern);
	if (glob(path, 0, NULL, &found))
		return 0;
	for (size_t i = 0; i < found.gl_pathc; i++)
		count += visit_file(found.gl_pathv[i], visit);
	globfree(&found);
	return count;
}
