/* Regions over this very process's memory, with libc patched as in a program. */
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/memory.h"
#include "pin/hooks.h"
#include "pin/pins.h"
#include "support/dice.h"
#include "support/unit.h"

#define PAGES 96
#define REGIONS 6
#define PAGE ((size_t)getpagesize())
#define READ_WRITE (PROT_READ | PROT_WRITE)
#define ANONYMOUS (MAP_PRIVATE | MAP_ANONYMOUS)

static struct key_table *keys;
static unsigned int pauses, revocations, reports;
static int signal_in_change;

static uint32_t pause_nothing(void)
{
	return ++pauses;
}

static void resume_nothing(uint32_t paused)
{
	assert_int_equal(paused, pauses);
}

static void count_revocation(uint32_t key)
{
	revocations++;
	if (signal_in_change)
		raise(exchange(&signal_in_change, 0));
}

static void count_report(uint32_t key, const struct replacement *replacement)
{
	reports++;
}

static char *start(bool keeps_pages)
{
	static struct pins_owner owner = { .observes = true,
					   .on_peer_access = count_report,
					   .pause = pause_nothing,
					   .resume = resume_nothing,
					   .revoke = count_revocation };

	owner.keeps_pages = keeps_pages;
	if (!pins_are_started()) {
		owner.keys = keys = memory_reserve(sizeof(*keys));
		stack_here();
		pins_start(&owner);
		hooks_install();
	}
	pauses = revocations = reports = 0;
	return mmap(NULL, PAGES * PAGE, READ_WRITE, ANONYMOUS, -1, 0);
}

static struct key_entry *add_region(uint32_t index, const char *address, size_t length)
{
	struct key_entry *region = &keys->entries[index];

	*region = (struct key_entry){ .key = index << 8,
				      .valid = true,
				      .iova = (uintptr_t)address,
				      .address = (uintptr_t)address,
				      .length = length };
	keys->slots[index] = index;
	assert_int_equal(pins_add(region), 0);
	return region;
}

static uint32_t *page_of(const struct key_entry *region, const char *address)
{
	void *place;

	assert_int_equal(pins_locate(region->key, address, PAGE, &place), PAGE);
	return place;
}

static void map_over(char *pages, size_t length, int flags, int fd, off_t offset)
{
	assert_ptr_equal(mmap(pages, length, READ_WRITE, flags | MAP_FIXED, fd, offset), pages);
}

static bool is_mapped(const void *page)
{
	return !msync((void *)page, PAGE, MS_ASYNC);
}

static const char *replacing_call(const struct key_entry *region, const char *address,
				  size_t length)
{
	struct replacement found;

	return pins_find_replacement(region->key, (uintptr_t)address, length, &found) ? found.call
										      : "";
}

TEST(only_the_bytes_that_went_count_as_replaced)
{
	char *memory = start(false);
	struct key_entry *region = add_region(1, memory + 8, 4 * PAGE);
	struct replacement found;

	munmap(memory + 5 * PAGE, PAGE);
	assert_int_equal(pauses, 0);
	madvise(memory + PAGE, PAGE, MADV_DONTNEED);
	munmap(memory + PAGE, 2 * PAGE);
	assert_int_equal(revocations, 1);
	assert_string_equal(replacing_call(region, memory + 8, PAGE - 8), "");
	assert_string_equal(replacing_call(region, memory + 8, PAGE - 7), "madvise");
	assert_string_equal(replacing_call(region, memory + 3 * PAGE - 1, 2), "munmap");
	assert_string_equal(replacing_call(region, memory + 3 * PAGE, PAGE), "");
	assert_true(pins_find_replacement(region->key, (uintptr_t)memory + PAGE, 1, &found));
	assert_true(stack_passes_through(found.stack, "cmocka"));
	assert_ptr_equal(page_of(region, memory + PAGE), memory + PAGE);
	pins_note_peer_access(region->key, (uintptr_t)memory + 8, 8);
	assert_int_equal(reports, 0);
	pins_note_peer_access(region->key, (uintptr_t)memory + PAGE, 8);
	assert_int_equal(reports, 1);
	pins_remove(region);
	assert_false(pins_any_displaced());
}

TEST(a_file_that_is_mapped_again_is_not_replaced)
{
	char *memory = start(false);
	int fd = memfd_create("pages", 0);
	struct key_entry *region;

	assert_int_equal(ftruncate(fd, 2 * PAGE), 0);
	map_over(memory, PAGE, MAP_SHARED, fd, 0);
	region = add_region(1, memory, PAGE);
	map_over(memory, PAGE, MAP_SHARED, fd, PAGE);
	assert_string_equal(replacing_call(region, memory, 1), "mmap");
	map_over(memory, PAGE, MAP_SHARED, fd, 0);
	assert_string_equal(replacing_call(region, memory, 1), "");
	pins_remove(region);
}

TEST(discarding_shared_pages_replaces_none)
{
	char *memory = start(false);
	int fd = memfd_create("ring", 0);
	struct key_entry *region;

	assert_int_equal(ftruncate(fd, PAGE), 0);
	map_over(memory, PAGE, MAP_SHARED, fd, 0);
	map_over(memory + PAGE, PAGE, MAP_SHARED, fd, 0);
	region = add_region(1, memory, 2 * PAGE);
	assert_int_equal(madvise(memory, 2 * PAGE, MADV_DONTNEED), 0);
	assert_string_equal(replacing_call(region, memory + PAGE, PAGE), "");
	pins_remove(region);
}

static char *handlers_page;

static void unmap_in_handler(int number)
{
	munmap(handlers_page, PAGE);
}

TEST(a_signal_waits_until_the_change_has_ended)
{
	char *memory = start(true);
	struct key_entry *region = add_region(1, memory, 2 * PAGE);

	handlers_page = memory + PAGE;
	*(uint32_t *)handlers_page = 7;
	sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = unmap_in_handler }, NULL);
	signal_in_change = SIGUSR1;
	munmap(memory, PAGE);
	assert_string_equal(replacing_call(region, handlers_page, 1), "munmap");
	assert_int_equal(*page_of(region, handlers_page), 7);
	pins_remove(region);
}

TEST(the_vault_keeps_pages_until_their_last_region_goes)
{
	char *memory = start(true);
	struct key_entry *first = add_region(1, memory, 2 * PAGE);
	struct key_entry *second = add_region(2, memory + PAGE, 2 * PAGE);
	uint32_t *own, *common;

	munmap(memory, PAGES * PAGE);
	own = page_of(first, memory);
	common = page_of(first, memory + PAGE);
	assert_ptr_equal(page_of(second, memory + PAGE), common);
	pins_remove(first);
	assert_false(is_mapped(own));
	assert_true(is_mapped(common));
	pins_remove(second);
	assert_false(is_mapped(common));
}

TEST(a_child_has_no_regions)
{
	char *memory = start(true);
	struct key_entry *region = add_region(1, memory, PAGE);
	int status;

	if (!fork())
		_exit(munmap(memory, PAGE) || pauses);
	wait(&status);
	assert_int_equal(status, 0);
	pins_remove(region);
}

/* Each physical page holds a number of its own, which a region must go on finding. */
static struct {
	struct key_entry *region;
	uint32_t first, count, numbers[PAGES];
} model[REGIONS];

static void renew_region(char *memory, unsigned int i, uint32_t first, uint32_t count)
{
	if (model[i].region)
		pins_remove(model[i].region);
	model[i].region = add_region(i + 1, memory + first * PAGE, count * PAGE);
	model[i].first = first;
	model[i].count = count;
	for (uint32_t page = first; page < first + count; page++)
		model[i].numbers[page] = *(uint32_t *)(memory + page * PAGE);
}

static void replace_pages(char *pages, size_t length, uint32_t way)
{
	char *elsewhere = mmap(NULL, length, READ_WRITE, ANONYMOUS, -1, 0);

	if (way == 0)
		assert_int_equal(madvise(pages, length, MADV_DONTNEED), 0);
	else if (way == 1)
		assert_int_equal(munmap(pages, length), 0);
	else if (way == 2)
		assert_ptr_equal(
			mremap(pages, PAGE, PAGE, MREMAP_MAYMOVE | MREMAP_FIXED, elsewhere),
			elsewhere);
	if (way)
		map_over(pages, length, ANONYMOUS, -1, 0);
	munmap(elsewhere, length);
}

static void number_fresh_pages(char *memory)
{
	static uint32_t last;

	for (char *page = memory; page < memory + PAGES * PAGE; page += PAGE)
		if (!*(uint32_t *)page)
			*(uint32_t *)page = ++last;
}

TEST(regions_keep_their_pages_through_any_history)
{
	char *memory = start(true);
	uint64_t dice = 7;

	for (int round = 0; round < 600; round++) {
		uint32_t count = 1 + roll(&dice, roll(&dice, 2) ? PAGES : 8);
		uint32_t first = roll(&dice, PAGES - count + 1);

		number_fresh_pages(memory);
		if (roll(&dice, 2))
			renew_region(memory, roll(&dice, REGIONS), first, count);
		else
			replace_pages(memory + first * PAGE, count * PAGE, roll(&dice, 4));
		for_each_row(row, model) for (uint32_t page = row->first;
					      page < row->first + row->count; page++)
			assert_int_equal(*page_of(row->region, memory + page * PAGE),
					 row->numbers[page]);
	}
}

RUN_TESTS(CASE(only_the_bytes_that_went_count_as_replaced),
	  CASE(a_file_that_is_mapped_again_is_not_replaced),
	  CASE(discarding_shared_pages_replaces_none),
	  CASE(a_signal_waits_until_the_change_has_ended),
	  CASE(the_vault_keeps_pages_until_their_last_region_goes), CASE(a_child_has_no_regions),
	  CASE(regions_keep_their_pages_through_any_history))
