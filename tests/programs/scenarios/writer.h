/* A peer whose WRITEs are paced for the direct copy, and the target that only watches for them. */
#ifndef SCENARIOS_WRITER_H
#define SCENARIOS_WRITER_H

#include "connection.h"

#define WRITE_BYTES 1024

struct target {
	struct peer writer;
	struct ibv_cq *cq; /* of all its QPs */
	struct ibv_mr *mr;
	struct connection connection; /* to the writer */
	struct connection loop;
};

enum writer_order {
	WRITER_ABANDON,	   /* post one more WRITE and destroy the QP, whatever is unfinished */
	WRITER_INVALIDATE, /* send the key back in a SEND with invalidate, and write on */
	WRITER_FINISH,	   /* complete one more WRITE; say how many there were, and the next PSN */
};

struct target target_create(void);
/* Makes a new pair of QPs. */
void target_connect(struct target *target);
/* Returns when the first WRITE through the key has landed. */
void target_invite(struct target *target, uint32_t rkey);
/* Uses the device for a moment. Only an active program gets direct copies. */
void target_stir(struct target *target);
/* Traces the writer until it has passed all checks and is about to copy. */
void target_hold_writer(struct target *target);
/* Ends the WRITEs, and checks that each succeeded and both QPs agree on the next PSN. */
void target_finish(struct target *target);

void spin_for(double seconds);

#endif
