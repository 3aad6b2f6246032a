/* Datagrams from the ICRC check to the QPs' memory. */
#include "link/datagram.h"
#include "link/receive.h"
#include "scene.h"
#include "support/captures.h"

enum {
	RAW_ICRC = FIRST_FREE_FLAG,
	MARKED = 2 * FIRST_FREE_FLAG
};

static struct link *receiver;

/* The input has the headers and the size; the payload is zeros. */
static void send_datagram(struct end *target, struct input *input)
{
	unsigned int flags = take(input, 1);
	uint8_t bytes[MAX_PACKET_SIZE + 64] = { 0 };
	uint32_t size = take(input, 2) % sizeof(bytes);
	struct envelope envelope = { .flow = target->peer->qp.path.flow };
	struct transit transit = { .envelope = &envelope };
	struct icrc_prefix prefix;
	struct packet packet;

	take_bytes(input, bytes, MAX_HEADER_SIZE);
	envelope.flow.traffic_class = flags & MARKED ? ECN_CONGESTED : 0;
	if (!packet_decode(bytes, size, &packet)) {
		scene_aim(target, &packet, flags);
		packet_encode_headers(&packet, bytes);
	}
	icrc_prefix_init(&prefix, &envelope.flow, size);
	if (!(flags & RAW_ICRC) && size >= BTH_SIZE + ICRC_SIZE)
		icrc_seal(&prefix, flags, bytes);
	if (datagram_check(receiver, &prefix, bytes, &(uint16_t){ 0 }, &transit) &&
	    link_admit(receiver, &transit))
		qp_receive(&target->qp, &transit.packet, &envelope.flow, transit.wire_size);
}

void fuzz_one(struct input *input)
{
	scene_play(input, send_datagram);
}

static void seed_from(struct captured *captured)
{
	struct packet packet;

	packet_decode(captured->bytes, captured->size, &packet);
	packet.psn = 0;
	packet.va = REGION_START;
	packet_encode_headers(&packet, captured->bytes);
	scene_seed_begin(packet.opcode & SERVICE_MASK);
	scene_seed_injection();
	seed_number(0, 1);
	seed_number(captured->size, 2);
	seed_bytes(captured->bytes, MAX_HEADER_SIZE);
	scene_seed_end(captured->size % 7);
}

void fuzz_start(void)
{
	receiver = memory_reserve(sizeof(*receiver));
	link_init(receiver, &(struct link_setup){ .state = memory_reserve(sizeof(struct state)),
						  .socket = -1 });
	link_refresh(receiver);
	captures_visit("*", seed_from);
}
