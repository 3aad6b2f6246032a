/*
 * A process's memory keys. A key is 32 random bits; the 20 above its low byte choose a slot, which
 * points to the entry. Lookups take no lock.
 */
#pragma once

#include "device/caps.h"

#define KEY_SLOTS (1 << 20)
#define KEY_TAG_MASK 0xff /* the part that a window's owner chooses */

enum key_kind {
	KEY_MR,
	KEY_MW_TYPE_1,
	KEY_MW_TYPE_2,
	KEY_NULL_MR,
};

struct key_entry {
	uint32_t key;
	uint32_t version; /* odd while a window is being changed */
	uint8_t kind;
	bool valid; /* false for an unbound window */
	/* Either of these bars a region from header prediction and the direct copy. */
	bool displaced;	       /* some of its pages may have left their address; see pin/pins.h */
	uint8_t reorders_left; /* WRITEs that its adapter will yet let others overtake */
	uint32_t pd, access;
	uint32_t qpn; /* that a type 2 window is bound to */
	uint64_t iova, length;
	uint64_t address; /* of the byte at `iova` */
	uint32_t parent;  /* a bound window's region, as an index of entries */
	uint32_t windows; /* bound to this region */
	uint32_t writers; /* that are using this type 1 window now */
} CACHE_ALIGNED;

struct key_table {
	uint32_t slots[KEY_SLOTS]; /* 0 is empty */
	struct key_entry entries[KEY_SLOTS];
};

enum key_verdict {
	KEY_OK,
	KEY_UNKNOWN,
	KEY_WRONG_DOMAIN,
	KEY_NO_PERMISSION,
	KEY_OUT_OF_RANGE,
	KEY_NO_MEMORY, /* a sound local access to a null region */
};

struct key_request {
	uint32_t key, pd, qpn;
	uint32_t access; /* with no remote flag, a local access: windows do not qualify */
	uint64_t iova, length;
};

static inline uint32_t key_slot(uint32_t key)
{
	return key >> 8 & (KEY_SLOTS - 1);
}

static inline struct key_entry *key_find(struct key_table *table, uint32_t key)
{
	uint32_t index = load_acquire(&table->slots[key_slot(key)]) % KEY_SLOTS;

	return index && load_relaxed(&table->entries[index].key) == key ? &table->entries[index]
									: NULL;
}

/* Whether it is a valid region that nothing bars: four bytes, tested in one instruction. */
static inline bool key_is_plain_region(const struct key_entry *entry)
{
	static const struct key_entry plain = { .kind = KEY_MR, .valid = true };
	const size_t first = offsetof(struct key_entry, kind);

	_Static_assert(offsetof(struct key_entry, reorders_left) ==
			       offsetof(struct key_entry, kind) + 3,
		       "the four fields fill a word");
	return !memcmp((const char *)entry + first, (const char *)&plain + first, sizeof(uint32_t));
}

/* Checks an access, and gives its address in the owner's memory. */
enum key_verdict key_resolve(struct key_table *table, const struct key_request *request,
			     uint64_t *address);
/* The same for a plain region alone, and with no reason for a refusal. */
bool key_resolve_region(struct key_table *table, const struct key_request *request, void **address);
/* Says what is wrong with an access, as in "8 bytes past the end of region 0x1234". */
void key_describe(struct key_table *table, const struct key_request *request,
		  enum key_verdict verdict, char *text, size_t size);
