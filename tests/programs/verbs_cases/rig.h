/* Two connected endpoints with a region each: `a` makes the requests and `b` answers them. */
#ifndef VERBS_CASES_RIG_H
#define VERBS_CASES_RIG_H

#include "cases.h"

#define PAGE 4096
#define RIG_BYTES (16 * PAGE)
#define SMALL 64

struct rig {
	struct endpoint *a, *b;
	struct ibv_mr *local, *remote;
};

struct rig rig_with(struct endpoint_options a, struct endpoint_options b);
struct rig rig_of(enum ibv_qp_type type);
/* An RC rig whose receives complete on the given CQ. */
struct rig rig_receiving_on(struct ibv_cq *cq);
void rig_connect(struct rig *rig);
void rig_destroy(struct rig *rig);

/* These use the start of each region. */
void rig_receive(struct rig *rig, uint64_t id, size_t length);
void rig_post(struct rig *rig, enum ibv_wr_opcode opcode, uint64_t id, size_t length);
void rig_post_at(struct rig *rig, enum ibv_wr_opcode opcode, struct ibv_sge sge, uint64_t address,
		 uint32_t rkey);
/* Completes an empty SEND at a, and leaves its receive completion waiting at b. */
void rig_deliver(struct rig *rig, uint64_t id, unsigned int flags);
/* Proves that the rig works, with a checked SEND. */
void rig_exchange(struct rig *rig);
/* WRITEs fresh data to the address and checks that it lands at `place`. */
void rig_check_write(struct rig *rig, uint64_t address, uint32_t rkey, const void *place);
/* Checks all that follows from a refused remote access, which leaves the rig broken. */
void rig_check_denied(struct rig *rig, enum ibv_wr_opcode opcode, uint64_t address, uint32_t rkey);

uint64_t address_of(const struct ibv_mr *mr);
struct ibv_cq *plain_cq(int entries);
struct ibv_srq *plain_srq(uint32_t entries);
struct ibv_qp_init_attr plain_qp_attr(enum ibv_qp_type type);

#endif
