/* Many connections at once, through seeded loss, duplication and reordering. */
#include "mgmt/cm_pair.h"
#include "support/dice.h"

#define SEEDS 300
#define CONNECTIONS 8
#define HANDLES 256
#define TICK (10 * MILLISECOND)
/* Enough for a request, a reply and a disconnect each to use up their retries. */
#define TICKS (4 * GIVE_UP_TIME / TICK)

struct end {
	bool answered, connected, ended, rested;
	uint8_t peer; /* from the private data */
};

static struct end ends[2][HANDLES];
static uint32_t loss_percent;
static uint64_t dice;

static void on_connected(struct end *end)
{
	assert_false(end->connected || end->ended);
	end->connected = true;
}

static void learn(struct end *end, const struct rdma_ucm_event_resp *event)
{
	assert_false(end->answered);
	end->answered = true;
	end->peer = event->param.conn.private_data[0];
	assert_int_equal(event->param.conn.qp_num, end->peer);
}

/* Both programs do what librdmacm's users do. The server's QP has the client's number. */
static void handle(struct cm_host *host, struct rdma_ucm_event_resp event)
{
	struct end *end;

	assert_in_range(event.id, 0, HANDLES - 1);
	end = &ends[host == server][event.id];
	if (event.event == EVENT_CONNECT_REQUEST) {
		learn(end, &event);
		assert_int_equal(host_accept(host, event.id, end->peer), 0);
	} else if (event.event == EVENT_CONNECT_RESPONSE) {
		learn(end, &event);
		assert_int_equal(end->peer, event.id + 1);
		assert_int_equal(host_confirm(host, event.id), 0);
		on_connected(end);
	} else if (event.event == EVENT_ESTABLISHED) {
		assert_true(ends[0][end->peer - 1].connected);
		on_connected(end);
	} else if (event.event == EVENT_TIMEWAIT_EXIT) {
		assert_true(end->ended && !end->rested);
		end->rested = true;
	} else {
		assert_false(end->ended);
		end->ended = true;
		if (event.event == EVENT_DISCONNECTED)
			assert_int_equal(CALL(host, DISCONNECT, disconnect, .id = event.id), 0);
	}
}

static void handle_events(struct cm_host *host)
{
	while (host_event(host))
		handle(host, host->out.event);
}

static void carry_mail(struct cm_host *from)
{
	struct cm_host *to = from == server ? client : server;

	while (from->waiting && roll(&dice, 3)) {
		uint32_t index = roll(&dice, from->waiting);
		struct sent_mad sent =
			roll(&dice, 5) ? host_take_sent(from, index) : from->outbox[index];

		if (roll(&dice, 100) >= loss_percent)
			deliver(from, &sent);
		handle_events(to);
	}
}

static void tick(struct cm_host *host, bool may_disconnect)
{
	host_advance(host, TICK);
	handle_events(host);
	for (uint32_t id = 0; id < host->cm.handles_used; id++)
		if (may_disconnect && ends[host == server][id].connected && !roll(&dice, 20))
			assert_int_equal(CALL(host, DISCONNECT, disconnect, .id = id), 0);
	carry_mail(host);
}

/* Returns how many of the client's connections were made. Each must have heard of its end. */
static uint32_t play(uint64_t seed, uint32_t loss)
{
	uint32_t connected = 0;

	fresh_hosts();
	memset(ends, 0, sizeof(ends));
	dice = seed;
	loss_percent = loss;
	host_listen(server, RDMA_PS_TCP, "::", 1 + roll(&dice, CONNECTIONS));
	for (uint32_t i = 0; i < CONNECTIONS; i++)
		host_connect(client, RDMA_PS_TCP, roll(&dice, 2) ? SERVER : "fd00::1", i + 1);
	for (uint32_t i = 0; i < TICKS; i++) {
		tick(client, true);
		tick(server, seed % 2 || i > TICKS / 2);
	}
	for (uint32_t id = 0; id < HANDLES; id++) {
		if ((id < CONNECTIONS && !ends[0][id].ended) ||
		    ends[1][id].answered != ends[1][id].ended)
			fail_msg("seed %llu: identifier %u hangs", (unsigned long long)seed, id);
		connected += ends[0][id].connected;
	}
	return connected;
}

TEST(every_connection_is_made_and_ended_once_through_light_loss)
{
	for (uint64_t seed = 1; seed <= SEEDS; seed++)
		if (play(seed, seed % 3 * 10) != CONNECTIONS)
			fail_msg("seed %llu: a connection failed", (unsigned long long)seed);
}

TEST(nothing_hangs_through_heavy_loss)
{
	uint32_t connected = 0;

	for (uint64_t seed = 1; seed <= SEEDS; seed++)
		connected += play(seed, 60 + seed % 36);
	/* Both outcomes must have been tried. */
	assert_in_range(connected, SEEDS, SEEDS * CONNECTIONS - 1);
}

RUN_TESTS(CASE(every_connection_is_made_and_ended_once_through_light_loss),
	  CASE(nothing_hangs_through_heavy_loss))
