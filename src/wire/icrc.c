#include "wire/icrc.h"

#include "wire/bytes.h"
#include "wire/crc.h"

/* Polynomials over GF(2) are bit-reflected here, as the CRC has them: x^0 is the top bit. */
#define ONE 0x80000000U
#define INVERSE_OF_X ((CRC_POLYNOMIAL << 1) | 1)

#define LRH_SIZE 8 /* stands in as all ones */
#define IPV4_ID_OFFSET 4

static uint32_t multiply(uint32_t a, uint32_t b)
{
	uint32_t product = 0;

	for (; a; a <<= 1) {
		product ^= a & ONE ? b : 0;
		b = b >> 1 ^ (b & 1 ? CRC_POLYNOMIAL : 0);
	}
	return product;
}

static uint32_t power(uint32_t base, uint32_t exponent)
{
	uint32_t result = ONE;

	for (; exponent; exponent >>= 1, base = multiply(base, base))
		if (exponent & 1)
			result = multiply(result, base);
	return result;
}

static COLD uint32_t compute_id_effect(uint8_t id)
{
	uint32_t bytes_to_bth = IPV4_HEADER_SIZE - IPV4_ID_OFFSET + UDP_HEADER_SIZE;

	return multiply((uint32_t)id << 8, power(ONE >> 1, 8 * bytes_to_bth));
}

/* The CRC is linear, so an identification changes the prefix by an amount of its own. */
static inline uint32_t crc_up_to_bth(const struct icrc_prefix *prefix, uint8_t id)
{
	static uint32_t effects[256];
	uint32_t effect;

	if (!id || !prefix->ipv4)
		return prefix->crc;
	effect = load_relaxed(&effects[id]);
	if (unlikely(!effect)) {
		effect = compute_id_effect(id);
		store_relaxed(&effects[id], effect);
	}
	return prefix->crc ^ effect;
}

void icrc_prefix_init(struct icrc_prefix *prefix, const struct flow *flow, uint32_t size)
{
	uint8_t bytes[LRH_SIZE + MAX_FLOW_HEADER_SIZE], *ip = bytes + LRH_SIZE;
	struct flow masked = *flow;
	uint32_t header_size;

	masked.traffic_class = masked.hop_limit = 0xff;
	masked.label = FLOW_LABEL_MASK;
	memset(bytes, 0xff, LRH_SIZE);
	header_size = flow_encode(&masked, size, 0, ip);
	prefix->ipv4 = gid_is_ipv4(&flow->dgid);
	if (prefix->ipv4)
		put_be16(ip + 10, 0xffff);
	put_be16(ip + header_size - 2, 0xffff);
	prefix->crc = crc_by_table(0, bytes, LRH_SIZE + header_size);
	prefix->size = size;
}

struct icrc_prefix icrc_prefix_for(struct icrc_prefixes *recent, const struct flow *flow,
				   uint32_t size)
{
	uint32_t slot = (size / 4 + size / 256 + flow->source_port) % ARRAY_SIZE(recent->cache);

	if (recent->cache[slot].prefix.size != size ||
	    !flow_equal(&recent->cache[slot].flow, flow)) {
		recent->cache[slot].flow = *flow;
		icrc_prefix_init(&recent->cache[slot].prefix, flow, size);
	}
	return recent->cache[slot].prefix;
}

static inline uint32_t compute(const struct icrc_prefix *prefix, uint8_t ip_id,
			       const uint8_t *packet)
{
	return crc_fastest()->cover(crc_up_to_bth(prefix, ip_id), packet,
				    prefix->size - BTH_SIZE - ICRC_SIZE);
}

void icrc_seal(const struct icrc_prefix *prefix, uint8_t ip_id, uint8_t *packet)
{
	uint32_t crc = htole32(compute(prefix, ip_id, packet));

	memcpy(packet + prefix->size - ICRC_SIZE, &crc, ICRC_SIZE);
}

void icrc_fill_and_seal(const struct icrc_prefix *prefix, uint8_t ip_id, uint8_t *packet,
			const uint8_t *payload)
{
	uint32_t crc = htole32(crc_fastest()->copy(crc_up_to_bth(prefix, ip_id), packet, payload,
						   prefix->size - BTH_SIZE - ICRC_SIZE));

	memcpy(packet + prefix->size - ICRC_SIZE, &crc, ICRC_SIZE);
}

/* Undoes the shifts between the identification and the end of a packet of this size. */
static uint32_t inverse_shift(struct icrc_solver *solver, uint32_t size)
{
	uint32_t distance = IPV4_HEADER_SIZE - IPV4_ID_OFFSET + UDP_HEADER_SIZE + size - ICRC_SIZE;
	uint32_t slot = (size / 4 + size / 256) % ARRAY_SIZE(solver->cache);

	if (solver->cache[slot].size != size) {
		solver->cache[slot].size = size;
		solver->cache[slot].inverse = power(INVERSE_OF_X, 8 * distance);
	}
	return solver->cache[slot].inverse;
}

/* Whether another identification explains the difference between two CRCs. If so, corrects it. */
static NOINLINE bool solve_for_id(struct icrc_solver *solver, uint32_t size, uint32_t difference,
				  uint16_t *ip_id)
{
	difference = multiply(difference, inverse_shift(solver, size));
	*ip_id ^= __builtin_bswap16(difference);
	return difference <= 0xffff;
}

bool icrc_check(struct icrc_solver *solver, const struct icrc_prefix *prefix, uint8_t *packet,
		uint16_t *ip_id)
{
	uint8_t guess = *ip_id;
	uint32_t received, difference;

	memcpy(&received, packet + prefix->size - ICRC_SIZE, ICRC_SIZE);
	difference = le32toh(received) ^ compute(prefix, guess, packet);
	*ip_id = guess;
	return likely(!difference) ||
	       (prefix->ipv4 && solve_for_id(solver, prefix->size, difference, ip_id));
}

COLD void icrc_reseal_as_rxe(uint8_t *flush, uint32_t size)
{
	uint32_t covered = size - ICRC_SIZE, crc;

	memcpy(&crc, flush + covered, ICRC_SIZE);
	crc = htole32(crc_by_table(le32toh(crc), flush, covered));
	memcpy(flush + covered, &crc, ICRC_SIZE);
}

COLD bool icrc_check_as_rxe(struct icrc_solver *solver, const struct icrc_prefix *prefix,
			    const uint8_t *flush, uint16_t *ip_id)
{
	uint32_t covered = prefix->size - ICRC_SIZE, received, difference;

	memcpy(&received, flush + covered, ICRC_SIZE);
	difference = le32toh(received) ^ crc_by_table(compute(prefix, 0, flush), flush, covered);
	*ip_id = 0;
	return !difference ||
	       (prefix->ipv4 && solve_for_id(solver, prefix->size + covered, difference, ip_id));
}
