/* Timers fire on time however the program waits. Settings: timer=ack|rnr. */
#include <stdio.h>
#include <unistd.h>

#include "connection.h"
#include "stopping.h"

/* A busy machine can make many attempts late, but none early. */
#define ATTEMPTS 12
#define PUNCTUAL_ATTEMPTS 2
#define ACK_TIMEOUT 12
#define ACK_TIMEOUT_SECONDS (4.096e-6 * (1 << ACK_TIMEOUT))
#define RETRIES 4
#define RNR_TIMER 20
#define RNR_TIMER_SECONDS 10.24e-3
#define RNR_RETRIES 6

enum watched {
	OWN_CQ,
	CHANNEL,
	OTHER_CQ
};

static const struct manner {
	const char *name;
	enum watched watched;
	useconds_t nap;
} manners[] = {
	{ "spinning", OWN_CQ, 0 },
	{ "napping 0.2 ms", OWN_CQ, 200 },
	{ "napping 0.9 ms", OWN_CQ, 900 },
	{ "napping 5 ms", OWN_CQ, 5000 },
	{ "asleep on a channel", CHANNEL, 0 },
	{ "spinning on another CQ", OTHER_CQ, 0 },
	{ "napping 0.9 ms on another CQ", OTHER_CQ, 900 },
};

static struct endpoint_options timed_options(struct ibv_cq *cq)
{
	struct endpoint_options options = options_on(IBV_QPT_RC, cq);

	options.timeout = setting_is("timer", "ack") ? ACK_TIMEOUT : 18;
	options.retry_cnt = RETRIES;
	options.min_rnr_timer = RNR_TIMER;
	options.rnr_retry = RNR_RETRIES;
	return options;
}

/* Posts no receive, and for the ACK timeout does not answer at all. */
ROLE(unready_peer)
{
	struct ibv_mr *mr = new_region(PAGE);
	struct ibv_cq *cq = new_cq(8);

	for (;;) {
		struct connection connection = connection_open(fd, timed_options(cq), mr);

		if (setting_is("timer", "ack"))
			endpoint_destroy(connection.endpoint);
		say(fd, 0);
	}
}

static struct ibv_wc await_failure(const struct manner *manner, struct ibv_cq *cq,
				   struct ibv_cq *other)
{
	struct ibv_wc wc;

	if (manner->watched != OWN_CQ) {
		while (manner->watched == OTHER_CQ && !readable_within(cq->channel->fd, 0)) {
			CHECK_EQ(ibv_poll_cq(other, 1, &wc), 0);
			if (manner->nap)
				usleep(manner->nap);
		}
		sleep_on(cq);
	}
	while (!ibv_poll_cq(cq, 1, &wc))
		if (manner->nap)
			usleep(manner->nap);
	return wc;
}

static double time_to_failure(int fd, const struct manner *manner, struct connection *other)
{
	struct ibv_cq *cq = new_channel_cq(8);
	struct connection connection = connection_open(fd, timed_options(cq), other->mr);
	struct ibv_wc wc;
	double elapsed;

	hear(fd);
	/* The program has polled until now, so nobody else is yet looking after its QPs. */
	CHECK_EQ(ibv_poll_cq(cq, 1, &wc), 0);
	if (manner->watched != OWN_CQ)
		CHECK_OK(ibv_req_notify_cq(cq, 0));
	bound_begin(manner->name);
	elapsed = -now_seconds();
	connection_post(&connection, IBV_WR_SEND, 0, 0);
	wc = await_failure(manner, cq, other->endpoint->send_cq);
	elapsed += now_seconds();
	bound_end();
	CHECK_EQ(wc.status,
		 setting_is("timer", "ack") ? IBV_WC_RETRY_EXC_ERR : IBV_WC_RNR_RETRY_EXC_ERR);
	endpoint_destroy(connection.endpoint);
	return elapsed;
}

SCENARIO(timers)
{
	double nominal = setting_is("timer", "ack") ? (RETRIES + 1) * ACK_TIMEOUT_SECONDS
						    : RNR_RETRIES * RNR_TIMER_SECONDS;
	struct connection other = connection_to_itself(endpoint_defaults(IBV_QPT_RC));
	struct peer peer = peer_start("unready_peer");
	int late_manners = 0;

	for (const struct manner *manner = manners; manner < manners + ARRAY_SIZE(manners);
	     manner++) {
		double limit = 1.5 * nominal + 2e-6 * manner->nap;
		int punctual = 0;

		check_context("%s", manner->name);
		for (int i = 0; i < ATTEMPTS && punctual < PUNCTUAL_ATTEMPTS; i++) {
			double elapsed = time_to_failure(peer.fd, manner, &other);

			printf("%s: %.0f ms for %.0f\n", manner->name, elapsed * 1e3,
			       nominal * 1e3);
			CHECK(elapsed > 0.95 * nominal);
			punctual += elapsed < limit;
		}
		late_manners += punctual < PUNCTUAL_ATTEMPTS;
	}
	check_context("counting the late manners, whose times are on standard output");
	CHECK_EQ(late_manners, 0);
}
