#include <sys/mman.h>
#include <unistd.h>

#include "base/slab.h"
#include "support/dice.h"
#include "support/unit.h"

#define BLOCKS 200

TEST(a_fresh_block_is_not_resident)
{
	size_t page = sysconf(_SC_PAGESIZE);
	unsigned char resident = 1;

	for (int i = 0; i < BLOCKS; i++) {
		char *block = slab_alloc(3000);

		assert_int_equal(mincore(block - (uintptr_t)block % page, 1, &resident), 0);
		assert_int_equal(resident & 1, 0);
	}
}

TEST(a_freed_block_serves_the_next_of_its_size)
{
	void *block = slab_alloc(1000);

	slab_free(block, 1000);
	assert_ptr_not_equal(slab_alloc(2000), block);
	assert_ptr_equal(slab_alloc(1000), block);
	assert_ptr_not_equal(slab_alloc(1000), block);
}

TEST(blocks_never_overlap)
{
	static unsigned char *blocks[BLOCKS];
	static size_t sizes[BLOCKS];
	uint64_t dice = 1;

	for (int round = 0; round < 20 * BLOCKS; round++) {
		unsigned int i = roll(&dice, BLOCKS);

		for (size_t at = 0; at < sizes[i]; at += 16)
			assert_int_equal(blocks[i][at], i);
		slab_free(blocks[i], sizes[i]);
		sizes[i] = roll(&dice, 1U << roll(&dice, 18));
		blocks[i] = memset(slab_alloc(sizes[i]), (int)i, sizes[i]);
	}
}

RUN_TESTS(CASE(a_fresh_block_is_not_resident), CASE(a_freed_block_serves_the_next_of_its_size),
	  CASE(blocks_never_overlap))
