/*
 * Two QPs in the midst of real traffic, into which a target injects packets of its own. An input is
 * a set-up and then a list of actions. The bytes around each region are poisoned.
 */
#pragma once

#include "fuzz.h"
#include "support/pair.h"

#define REGION_START 64

/* What a packet keeps as the input has it. The rest is put right, which luck never would. */
enum {
	RAW_PSN = 1,
	RAW_ADDRESS = 2,
	RAW_KEYS = 4,
	FIRST_FREE_FLAG = 8
};

void scene_aim(const struct end *target, struct packet *packet, unsigned int flags);
void scene_play(struct input *input, void (*inject)(struct end *target, struct input *input));

/* A seed's injected packet goes between these. It meets a receive, and a READ in flight. */
void scene_seed_begin(uint8_t service);
void scene_seed_injection(void);
void scene_seed_end(enum ibv_wr_opcode opcode);
