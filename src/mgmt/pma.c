#include "mgmt/pma.h"

#include "wire/bytes.h"

#define PMA_CLASS_VERSION 1
#define DATA_OFFSET 64
#define EXTENDED_WIDTH_SUPPORTED (1 << 9)
#define RESPONSE_TIME 18 /* about a second */

enum {
	CLASS_PORT_INFO = 0x01,
	PORT_COUNTERS_ATTRIBUTE = 0x12,
	PORT_COUNTERS_EXTENDED = 0x1d
};

/* Field n is reset by bit n of CounterSelect, continued in CounterSelect2. */
struct field {
	enum port_counter counter;
	uint16_t bit;
	uint8_t width; /* 0 ends a list */
};

static const struct field narrow_fields[] = {
	{ PORT_SYMBOL_ERRORS, 32, 16 },
	{ PORT_LINK_ERROR_RECOVERY, 48, 8 },
	{ PORT_LINK_DOWNED, 56, 8 },
	{ PORT_RCV_ERRORS, 64, 16 },
	{ PORT_RCV_REMOTE_PHYSICAL_ERRORS, 80, 16 },
	{ PORT_RCV_SWITCH_RELAY_ERRORS, 96, 16 },
	{ PORT_XMIT_DISCARDS, 112, 16 },
	{ PORT_XMIT_CONSTRAINT_ERRORS, 128, 8 },
	{ PORT_RCV_CONSTRAINT_ERRORS, 136, 8 },
	{ PORT_LOCAL_LINK_INTEGRITY_ERRORS, 152, 4 },
	{ PORT_EXCESSIVE_BUFFER_OVERRUNS, 156, 4 },
	{ PORT_VL15_DROPPED, 176, 16 },
	{ PORT_XMIT_DATA, 192, 32 },
	{ PORT_RCV_DATA, 224, 32 },
	{ PORT_XMIT_PACKETS, 256, 32 },
	{ PORT_RCV_PACKETS, 288, 32 },
	{ PORT_XMIT_WAIT, 320, 32 },
	{ 0 },
};

static const struct field extended_fields[] = {
	{ PORT_XMIT_DATA, 64, 64 },
	{ PORT_RCV_DATA, 128, 64 },
	{ PORT_XMIT_PACKETS, 192, 64 },
	{ PORT_RCV_PACKETS, 256, 64 },
	{ PORT_UNICAST_XMIT_PACKETS, 320, 64 },
	{ PORT_UNICAST_RCV_PACKETS, 384, 64 },
	{ PORT_MULTICAST_XMIT_PACKETS, 448, 64 },
	{ PORT_MULTICAST_RCV_PACKETS, 512, 64 },
	{ 0 },
};

#define COUNTER_SELECT_2 18 /* offset in the attribute */

static uint16_t answer_counters(const struct field *fields, uint8_t *data, bool resetting,
				const struct counters *counters, struct port_baseline *baseline)
{
	uint32_t selected = get_be16(data + 2) | data[COUNTER_SELECT_2] << 16;

	/* Port 0 stands for the port that the request came by. */
	if (data[1] > PORT_NUMBER)
		return MAD_BAD_VALUE;
	memset(data + 4, 0, MAD_SIZE - DATA_OFFSET - 4);
	for (unsigned int i = 0; fields[i].width; i++) {
		if (resetting && selected >> i & 1)
			port_counter_reset(counters, baseline, fields[i].counter);
		mad_put_bits(
			data, fields[i].bit, fields[i].width,
			port_counter_read(counters, baseline, fields[i].counter, fields[i].width));
	}
	return 0;
}

static uint16_t answer(const struct mad_header *header, uint8_t *data,
		       const struct counters *counters, struct port_baseline *baseline,
		       bool may_reset)
{
	bool setting = header->method == MAD_SET;

	if (header->base_version != MAD_BASE_VERSION || header->class_version != PMA_CLASS_VERSION)
		return MAD_BAD_VERSION;
	if (header->method != MAD_GET && !(setting && may_reset))
		return MAD_BAD_METHOD;
	if (header->attribute == PORT_COUNTERS_ATTRIBUTE)
		return answer_counters(narrow_fields, data, setting, counters, baseline);
	if (header->attribute == PORT_COUNTERS_EXTENDED)
		return answer_counters(extended_fields, data, setting, counters, baseline);
	if (header->attribute != CLASS_PORT_INFO || setting)
		return MAD_BAD_ATTRIBUTE;
	memset(data, 0, MAD_SIZE - DATA_OFFSET);
	data[0] = MAD_BASE_VERSION;
	data[1] = PMA_CLASS_VERSION;
	put_be16(data + 2, EXTENDED_WIDTH_SUPPORTED);
	put_be32(data + 4, RESPONSE_TIME);
	return 0;
}

bool pma_answer(uint8_t mad[MAD_SIZE], const struct counters *counters,
		struct port_baseline *baseline, bool may_reset)
{
	struct mad_header header = mad_decode_header(mad);

	if (header.class != MAD_CLASS_PERFORMANCE || header.method & MAD_RESPONSE)
		return false;
	header.status = answer(&header, mad + DATA_OFFSET, counters, baseline, may_reset);
	header.method = MAD_GET_RESPONSE;
	mad_encode_header(&header, mad);
	return true;
}
