/* One rdma_cm connection between the leader and a follower, which carries a message at a time. */
#pragma once

#include <rdma/rdma_cma.h>
#include <stdbool.h>
#include <stdint.h>

#define PORT 7471
#define MAX_ENTRIES 10000
#define ENTRY_SIZE 120

/*
 * The leader sends an entry with its index. The follower answers with the length of its log, which
 * is the index that it wants next.
 */
struct message {
	__be32 index;
	char entry[ENTRY_SIZE];
};

/* Zeroed, it is closed. */
struct link {
	struct rdma_cm_id *id;
	struct ibv_pd *pd;
	struct ibv_comp_channel *channel;
	struct ibv_cq *cq;
	struct ibv_mr *mr;
	bool established;
	bool sending; /* the adapter may still read `out` */
	struct {
		struct message in, out;
	} buffers;
};

/* Those that return an int return -1 on failure, having said why. The link must then be closed. */
int complain(const char *what);

struct rdma_event_channel *open_events(void);
/* Copies and acknowledges the next event, with its private data. Returns 0 if there is none. */
int next_event(struct rdma_event_channel *events, struct rdma_cm_event *event, __be32 *data);

/* Gives `id` a QP, with a receive posted. */
int link_open(struct link *link);
/* Frees whatever it has, however far it got. */
void link_close(struct link *link);
/* Readable when link_receive() has work. Negative while the link has no QP. */
int link_fd(const struct link *link);
int link_send(struct link *link, uint32_t index, const char *entry);
/* Takes the completions. Returns 1 if a message has come, or else 0. */
int link_receive(struct link *link, struct message *message);
