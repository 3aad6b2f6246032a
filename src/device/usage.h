/* Resource limits, held across all the processes of a device. */
#pragma once

#include "device/caps.h"

struct state;

enum resource {
	RESOURCE_MR,
	RESOURCE_MW,
	RESOURCE_QP,
	RESOURCE_CQ,
	RESOURCE_SRQ,
	RESOURCE_PD,
	RESOURCE_AH,
	RESOURCE_XRCD,
	RESOURCE_TD,
	RESOURCE_DM,
	RESOURCE_DEVICE_MEMORY, /* this and the next are bytes */
	RESOURCE_MEMORY,
	LIMITED_RESOURCES,
	RESOURCE_RC_QP = LIMITED_RESOURCES,
	RESOURCE_UC_QP,
	RESOURCE_UD_QP,
	RESOURCE_XRC_QP,
	RESOURCE_DMABUF_MR,
	RESOURCES,
	NO_RESOURCE = RESOURCES, /* in a claim that has only its second part, or none */
};

#define UNLIMITED UINT64_MAX

/* What is in use is the sum of what each process holds. */
struct usage {
	uint64_t limit[LIMITED_RESOURCES];
	uint64_t high_water[RESOURCES], refusals[RESOURCES];
};

/* What one object takes: one of a resource and, for MRs and QPs, some of a second. */
struct claim {
	enum resource resource, detail;
	uint64_t detail_amount;
	uint64_t locked; /* bytes, against its process's --limit memlock */
};

extern const char *const resource_names[RESOURCES];
/* The defaults, which are also the highest that --limit takes. */
extern const uint64_t resource_maximum[LIMITED_RESOURCES];

static inline bool resource_is_bytes(enum resource resource)
{
	return resource == RESOURCE_MEMORY || resource == RESOURCE_DEVICE_MEMORY;
}

uint64_t usage_current(const struct state *state, unsigned int device, enum resource resource);
/* Returns -ENOMEM, and the resource that is short, without taking anything. */
int usage_take(struct state *state, unsigned int device, unsigned int process,
	       const struct claim *claim, enum resource *lacking);
void usage_return(struct state *state, unsigned int device, unsigned int process,
		  const struct claim *claim);
void usage_return_all(struct state *state, unsigned int process);
/* Counts a refusal, and logs who holds the resource. */
void usage_refuse(struct state *state, unsigned int device, const struct claim *claim,
		  enum resource lacking);
