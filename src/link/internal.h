/* What the link's files share. */
#pragma once

#include "link/link.h"

#define NO_CORRUPTION UINT32_MAX

/* A frame on its way out. */
struct shipment {
	struct path *path;
	const struct packet *frame;
	struct gather *payload;
	uint8_t member;
	bool counted;	       /* the stage counted it before it did its worst */
	uint64_t *qp_counters; /* or NULL */
	uint32_t corruption;   /* random bits that choose a bit to flip */
};

/* link.c */
void link_count_sent(struct link *link, const struct shipment *shipment);
void link_count_traffic(struct counters *counters, uint64_t *qp_counters, unsigned int member,
			bool received, uint32_t packets, uint32_t bytes);
void link_count_loss(struct link *link, unsigned int device, uint64_t *qp_counters,
		     enum counter counter, uint32_t packets);
int link_emit(struct link *link, const struct shipment *shipment);
/* A sound packet has reached its lane. */
void link_arrive(struct link *link, const struct envelope *envelope, const struct packet *packet);
/* It has passed the stage too. */
void link_accept(struct link *link, const struct envelope *envelope, const struct packet *packet);
/* Checks a UDP payload. If it is damaged, counts it and returns false. */
bool link_check_datagram(struct link *link, const struct envelope *envelope,
			 const struct icrc_prefix *prefix, uint8_t *bytes, uint16_t *ip_id,
			 struct packet *packet);
/* Lays out one packet as a UDP payload, all but the ICRC. */
int link_serialize(const struct packet *packet, struct gather *payload, uint8_t *out);
void link_corrupt(uint8_t *datagram, uint32_t size, uint32_t bits);
/* Serializes, seals and perhaps corrupts a packet whose payload is in memory of ours. */
uint32_t link_make_datagram(const struct packet *packet, const struct flow *flow,
			    uint32_t corruption, uint8_t out[MAX_PACKET_SIZE]);
void link_receive_datagram(struct link *link, const struct envelope *envelope, const uint8_t *bytes,
			   uint32_t size);

/* shm.c */
bool shm_has_room(struct link *link, uint32_t lane, uint32_t payload);
/* Returns -ENOBUFS if the ring is full, and -ENOENT if the lane is not there. */
int shm_send(struct link *link, uint32_t lane, const struct envelope *envelope,
	     const struct packet *packet, struct gather *payload);
int shm_send_bytes(struct link *link, uint32_t lane, const struct envelope *envelope,
		   const void *bytes, uint32_t size);
void shm_flush(struct link *link);

/* udp_send.c */
int udp_send(struct link *link, const struct shipment *shipment);
void udp_flush(struct link *link);

/* stage.c */
uint32_t stage_room(struct link *link, bool local);
int stage_send(struct link *link, struct sender *sender, const struct shipment *shipment);
void stage_receive(struct link *link, const struct envelope *envelope, const struct packet *frame);

/* capture.c */
bool capture_wants(const struct link *link, unsigned int device);
/* Lets a live capture hold traffic up, rather than miss it. */
bool capture_has_room(struct link *link, uint32_t payload);
void capture_datagram(struct link *link, const struct flow *flow, uint16_t ip_id,
		      const uint8_t *datagram, uint32_t size);

static inline bool link_intercepting(const struct link *link)
{
	return unlikely(load_relaxed(&link->state->intercepting));
}

static inline struct gather gather_from(struct iovec *vector, const void *bytes, size_t length)
{
	*vector = (struct iovec){ (void *)bytes, length };
	return (struct gather){ vector };
}
