/* Access to the program's memory through its keys. */
#pragma once

#include "transport/placement.h"
#include "transport/report.h"

/* A failed access leaves its request and verdict here, for the report. */
struct access {
	struct key_request request;
	enum key_verdict verdict;
};

struct sge_list {
	const struct ibv_sge *sges;
	uint32_t count, pd;
};

/* These return -EACCES for a refused key and -EFAULT for memory that is not there. */
int memory_resolve(struct qp *qp, struct key_request request, void **address,
		   struct access *failed);
/* Maps a range of the list to at most MAX_SGE pieces. */
int memory_map_list(struct qp *qp, struct sge_list list, uint32_t offset, uint32_t length,
		    uint32_t rights, struct iovec *pieces, struct access *failed);
int memory_scatter(struct qp *qp, struct sge_list list, uint32_t offset, const void *from,
		   uint32_t length, struct access *failed);
/* `address` is what the key has resolved to. */
int memory_store(struct qp *qp, uint32_t key, void *address, const void *from, uint32_t length);
int memory_atomic(void *target, const struct packet *packet, uint64_t *original);
const char *memory_describe(struct qp *qp, const struct access *failed, int error,
			    char text[CAUSE_SIZE]) COLD;
