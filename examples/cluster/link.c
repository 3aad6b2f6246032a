#include "link.h"

#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>

/* 4.096 us << 14 is 67 ms, so with 7 retries a silent peer is noticed in about half a second. */
#define ACK_TIMEOUT 14

int complain(const char *what)
{
	fprintf(stderr, "cannot %s: %s\n", what, strerror(errno));
	return -1;
}

/* Most verbs return the error's number, where rdma_cm sets errno. */
static int check_verb(int error, const char *what)
{
	errno = error;
	return error ? complain(what) : 0;
}

struct rdma_event_channel *open_events(void)
{
	struct rdma_event_channel *events = rdma_create_event_channel();

	if (!events) {
		complain("open rdma_cm");
		return NULL;
	}
	fcntl(events->fd, F_SETFL, O_NONBLOCK);
	return events;
}

/* rdma_destroy_id() waits for its events to be acknowledged, so handlers work on a copy. */
int next_event(struct rdma_event_channel *events, struct rdma_cm_event *event, __be32 *data)
{
	struct rdma_cm_event *original;

	if (rdma_get_cm_event(events, &original))
		return errno == EAGAIN ? 0 : complain("read an rdma_cm event");
	*event = *original;
	*data = 0;
	if (event->param.conn.private_data_len >= sizeof(*data))
		memcpy(data, event->param.conn.private_data, sizeof(*data));
	rdma_ack_cm_event(original);
	return 1;
}

static int post_receive(struct link *link)
{
	struct ibv_sge piece = { (uintptr_t)&link->buffers.in, sizeof(struct message),
				 link->mr->lkey };
	struct ibv_recv_wr request = { .sg_list = &piece, .num_sge = 1 }, *refused;

	return check_verb(ibv_post_recv(link->id->qp, &request, &refused), "post a receive");
}

static int create_cq(struct link *link)
{
	link->channel = ibv_create_comp_channel(link->id->verbs);
	if (!link->channel)
		return complain("create a completion channel");
	fcntl(link->channel->fd, F_SETFL, O_NONBLOCK);
	link->cq = ibv_create_cq(link->id->verbs, 2, NULL, link->channel, 0);
	if (!link->cq)
		return complain("create a CQ");
	return check_verb(ibv_req_notify_cq(link->cq, 0), "arm the CQ");
}

static int create_qp(struct link *link)
{
	struct ibv_qp_init_attr attr = {
		.send_cq = link->cq,
		.recv_cq = link->cq,
		.cap = { .max_send_wr = 1, .max_recv_wr = 1, .max_send_sge = 1, .max_recv_sge = 1 },
		.qp_type = IBV_QPT_RC,
		.sq_sig_all = 1,
	};
	uint8_t timeout = ACK_TIMEOUT;

	if (rdma_set_option(link->id, RDMA_OPTION_ID, RDMA_OPTION_ID_ACK_TIMEOUT, &timeout,
			    sizeof(timeout)))
		return complain("set the ACK timeout");
	return rdma_create_qp(link->id, link->pd, &attr) ? complain("create a QP") : 0;
}

int link_open(struct link *link)
{
	link->pd = ibv_alloc_pd(link->id->verbs);
	if (!link->pd)
		return complain("allocate a PD");
	link->mr =
		ibv_reg_mr(link->pd, &link->buffers, sizeof(link->buffers), IBV_ACCESS_LOCAL_WRITE);
	if (!link->mr)
		return complain("register the buffers");
	return create_cq(link) || create_qp(link) ? -1 : post_receive(link);
}

void link_close(struct link *link)
{
	if (link->established)
		rdma_disconnect(link->id);
	if (link->id && link->id->qp)
		rdma_destroy_qp(link->id);
	if (link->cq)
		check_verb(ibv_destroy_cq(link->cq), "destroy the CQ");
	if (link->channel)
		check_verb(ibv_destroy_comp_channel(link->channel), "destroy the channel");
	if (link->mr)
		check_verb(ibv_dereg_mr(link->mr), "deregister the buffers");
	if (link->pd)
		check_verb(ibv_dealloc_pd(link->pd), "free the PD");
	if (link->id)
		rdma_destroy_id(link->id);
	memset(link, 0, sizeof(*link));
}

int link_fd(const struct link *link)
{
	return link->channel ? link->channel->fd : -1;
}

int link_send(struct link *link, uint32_t index, const char *entry)
{
	struct message *out = &link->buffers.out;
	struct ibv_sge piece = { (uintptr_t)out, sizeof(*out), link->mr->lkey };
	struct ibv_send_wr request = { .sg_list = &piece, .num_sge = 1, .opcode = IBV_WR_SEND };
	struct ibv_send_wr *refused;

	out->index = htonl(index);
	snprintf(out->entry, sizeof(out->entry), "%s", entry);
	link->sending = true;
	return check_verb(ibv_post_send(link->id->qp, &request, &refused), "post a send");
}

/* Arming comes before polling, or a completion between the two would wake nobody. */
static int rearm(struct link *link)
{
	struct ibv_cq *cq;
	void *context;

	if (ibv_get_cq_event(link->channel, &cq, &context))
		return errno == EAGAIN ? 0 : complain("read a completion event");
	ibv_ack_cq_events(cq, 1);
	return check_verb(ibv_req_notify_cq(cq, 0), "arm the CQ");
}

int link_receive(struct link *link, struct message *message)
{
	struct ibv_wc completion;
	int found, received = 0;

	if (rearm(link))
		return -1;
	while ((found = ibv_poll_cq(link->cq, 1, &completion)) > 0) {
		/* A failed completion has no valid opcode. */
		if (completion.status != IBV_WC_SUCCESS) {
			if (completion.status != IBV_WC_WR_FLUSH_ERR)
				fprintf(stderr, "a request failed: %s\n",
					ibv_wc_status_str(completion.status));
			return -1;
		}
		if (completion.opcode == IBV_WC_SEND) {
			link->sending = false;
			continue;
		}
		*message = link->buffers.in;
		message->entry[ENTRY_SIZE - 1] = '\0';
		received = 1;
	}
	if (found < 0)
		return check_verb(EIO, "poll the CQ");
	return received && post_receive(link) ? -1 : received;
}
