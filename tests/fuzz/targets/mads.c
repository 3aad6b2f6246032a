/* MADs from another host, for the performance agent and for identifiers in every state. */
#include "fuzz.h"
#include "mgmt/cm_host.h"
#include "mgmt/pma.h"

#define ADDRESS "10.0.0.1"
#define PEER "10.0.0.2"
#define LOCAL_QPN 17
#define PEER_ID(handle) (0x100 + (handle))
#define HANDLES 16

enum step {
	STEP_MAD,
	STEP_WAIT,
	STEP_EVENT,
	STEP_ACCEPT,
	STEP_CONFIRM,
	STEP_REJECT,
	STEP_HANG_UP,
	STEP_DESTROY,
	STEPS
};

static struct cm_host *host;
static struct flow flows[4];

static void ask_agent(const uint8_t request[MAD_SIZE], uint8_t variant)
{
	static const struct port_baseline untouched;
	struct port_baseline baseline = { 0 };
	bool may_reset = variant & 1;
	struct counters counters;
	uint8_t mad[MAD_SIZE];

	memset(&counters, variant, sizeof(counters));
	if (pma_answer(memcpy(mad, request, MAD_SIZE), &counters, &baseline, may_reset)) {
		assert(mad_decode_header(mad).transaction ==
		       mad_decode_header(request).transaction);
		/* Two agents must not answer each other for ever. */
		assert(!pma_answer(mad, &counters, &baseline, may_reset));
	}
	assert(may_reset || !memcmp(&baseline, &untouched, sizeof(baseline)));
}

static void receive(const uint8_t mad[MAD_SIZE], uint8_t variant)
{
	uint32_t ids = host->cm.id_count;
	struct cm_message message;

	host->waiting = 0;
	cm_receive(&host->cm, 0, &flows[variant % ARRAY_SIZE(flows)], mad);
	/* One answer, and one DREQ for a stale connection. */
	assert(host->waiting <= 2 && host->cm.id_count <= ids + 1);
	while (host->waiting)
		assert(!cm_decode(host_take_sent(host, 0).mad, &message));
}

/* What a sound peer would send about that handle. */
static void compose(enum cm_attribute attribute, uint32_t handle, uint8_t mad[MAD_SIZE])
{
	union ip_address client = address_at(PEER, 40000), server = address_at(ADDRESS, 0);
	const struct cm_id *id = host->cm.ids[handle];
	struct cm_message message = {
		.attribute = attribute,
		.local_id = PEER_ID(handle),
		.remote_id = id ? id->local_id : 0,
		.service_id =
			(attribute == CM_REQ ? RDMA_PS_TCP : RDMA_PS_UDP) << 16 | SERVICE_PORT,
		.qpn = attribute == CM_DREQ ? LOCAL_QPN : PEER_ID(handle),
		.mtu = IBV_MTU_1024,
		.local_gid = flows[0].sgid,
		.remote_gid = flows[0].dgid,
	};

	cm_encode_addresses(&client, &server, message.private_data);
	cm_encode(&message, mad);
}

static void tell(enum cm_attribute attribute, uint32_t handle)
{
	uint8_t mad[MAD_SIZE];

	compose(attribute, handle, mad);
	receive(mad, 0);
}

/* Takes a new passive identifier that many steps through a connection's life. */
static void prepare_passive(int steps)
{
	uint32_t id = host->cm.handles_used;

	tell(CM_REQ, id);
	if (steps > 0)
		assert(host_event(host) && !host_accept(host, id, LOCAL_QPN));
	if (steps > 1)
		tell(CM_RTU, id);
	if (steps == 3)
		tell(CM_DREQ, id);
	if (steps > 3)
		CALL(host, DISCONNECT, disconnect, .id = id);
	if (steps > 4)
		tell(CM_DREP, id);
	while (host_event(host))
		;
}

static void prepare(void)
{
	host_listen(host, RDMA_PS_TCP, "::", 3);
	host_listen(host, RDMA_PS_UDP, ADDRESS, 3);
	host_connect(host, RDMA_PS_UDP, PEER, LOCAL_QPN);
	host_connect(host, RDMA_PS_TCP, PEER, LOCAL_QPN);
	tell(CM_REP, host_connect(host, RDMA_PS_TCP, PEER, LOCAL_QPN));
	for (int steps = 0; steps < 6; steps++)
		prepare_passive(steps);
}

static void act(enum step step, uint32_t id)
{
	if (step == STEP_EVENT)
		host_event(host);
	else if (step == STEP_ACCEPT)
		host_accept(host, id, LOCAL_QPN);
	else if (step == STEP_CONFIRM)
		host_confirm(host, id);
	else if (step == STEP_REJECT)
		CALL(host, REJECT, reject, .id = id);
	else if (step == STEP_HANG_UP)
		CALL(host, DISCONNECT, disconnect, .id = id);
	else
		CALL(host, DESTROY_ID, destroy_id, .id = id);
}

void fuzz_one(struct input *input)
{
	prepare();
	while (input->left) {
		enum step step = take(input, 1) % STEPS;
		uint8_t value = take(input, 1), mad[MAD_SIZE];

		if (step == STEP_MAD) {
			take_bytes(input, mad, sizeof(mad));
			ask_agent(mad, value);
			receive(mad, value);
		} else if (step == STEP_WAIT) {
			host_advance(host, value * 50 * MILLISECOND);
		} else {
			act(step, value % HANDLES);
		}
	}
	host_reset(host);
}

static void seed_mad(const uint8_t mad[MAD_SIZE], uint32_t handle)
{
	for (int copy = 0; copy < 2; copy++) {
		seed_number(STEP_MAD, 2);
		seed_bytes(mad, MAD_SIZE);
	}
	seed_number(STEP_EVENT, 2);
	seed_number(STEP_ACCEPT | handle << 8, 2);
	seed_end();
}

static void seed_performance(uint8_t method, uint16_t attribute)
{
	uint8_t mad[MAD_SIZE] = { [65] = PORT_NUMBER, 0xff, 0xff };

	mad_encode_header(&(struct mad_header){ MAD_BASE_VERSION, MAD_CLASS_PERFORMANCE, 1, method,
						.attribute = attribute },
			  mad);
	seed_mad(mad, 0);
}

/* The manager's random numbers are the same for each input, so the seeds' identifiers hold. */
void fuzz_start(void)
{
	static const char *const senders[] = { PEER, "10.0.0.3", ADDRESS, "fd00::2" };
	uint8_t mad[MAD_SIZE];

	host = host_create(ADDRESS, "fd00::1");
	for (size_t i = 0; i < ARRAY_SIZE(flows); i++)
		flows[i] = (struct flow){ .sgid = gid_of(senders[i]),
					  .dgid = host->state.devices[0].gids[i == 3].gid };
	prepare();
	for (uint32_t handle = 0; handle <= host->cm.handles_used; handle++) {
		for (enum cm_attribute attribute = CM_REQ; attribute <= CM_SIDR_REP; attribute++) {
			compose(attribute, handle, mad);
			seed_mad(mad, handle);
		}
	}
	host_reset(host);
	seed_performance(MAD_GET, 0x01);
	seed_performance(MAD_GET, 0x12);
	seed_performance(MAD_SET, 0x1d);
}
