/* Two hosts with connection managers, and the MADs between them. */
#pragma once

#include "mgmt/cm_host.h"
#include "support/unit.h"

#define SERVER "10.0.0.1"
#define CLIENT "10.0.0.2"
#define SERVER_QPN 0x4011
#define CLIENT_QPN 0x4022
/* Longer than all the retries of one message. */
#define GIVE_UP_TIME (8 * SECOND)

static struct cm_host *server, *client;

/* The reset fails if the test before has left anything that time does not clear. */
static inline void fresh_hosts(void)
{
	setenv("UROCE_LOG", "off", 0);
	if (!server) {
		server = host_create(SERVER, "fd00::1");
		client = host_create(CLIENT, "fd00::2");
	}
	host_reset(server);
	host_reset(client);
}

static inline bool deliver(struct cm_host *from, const struct sent_mad *sent)
{
	return cm_receive(&(from == server ? client : server)->cm, 0, &sent->flow, sent->mad);
}

/* Takes a host's oldest message, which must be of that kind. */
static inline struct sent_mad intercept(struct cm_host *from, enum cm_attribute attribute)
{
	assert_int_not_equal(from->waiting, 0);
	assert_int_equal(mad_decode_header(from->outbox[0].mad).attribute, attribute);
	return host_take_sent(from, 0);
}

static inline struct sent_mad pass(struct cm_host *from, enum cm_attribute attribute)
{
	struct sent_mad sent = intercept(from, attribute);

	assert_true(deliver(from, &sent));
	return sent;
}

static inline struct rdma_ucm_event_resp expect_event(struct cm_host *host, enum cm_event_type type,
						      int status)
{
	assert_non_null(host_event(host));
	assert_int_equal(host->out.event.event, type);
	assert_int_equal((int)host->out.event.status, status);
	return host->out.event;
}
