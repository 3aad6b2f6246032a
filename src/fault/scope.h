/* Which devices and peers a rule is for. */
#pragma once

#include "device/state.h"

/*
 * Turns a parsed rule's hosts and device numbers into a bit for each index of a device. Refuses a
 * device or a peer that cannot exist.
 */
int fault_rule_resolve(const struct state *state, struct fault_rule *rule, struct reason *reason);
/* Whether any rule is for the device's traffic with that peer, or with any peer if it is NULL. */
bool faults_concern(const struct state *state, unsigned int device, const union ibv_gid *peer);
/* The same for any of the host's devices. */
bool faults_concern_host(const struct state *state, unsigned int host, const union ibv_gid *peer);
