#include "device/host_list.h"
#include "support/unit.h"

static struct host_list list;
static struct reason reason;

static int parse(const char *text)
{
	list = (struct host_list){ 0 };
	return host_list_parse(&list, text, &reason);
}

TEST(spelling_is_forgiven_and_a_list_reads_back_the_same)
{
	static const char *const rows[][2] = {
		{ "a,b:2,c", "a,b:2,c" }, { " A , Node-1.lan:8 ,\r\n", "a,node-1.lan:8" },
		{ "2", "host0,host1" },	  { "a,2:2", "a,host1:2,host2:2" },
		{ "a:1", "a" },
	};

	for_each_row(row, rows)
	{
		char text[HOST_LIST_TEXT_SIZE] = "";
		struct host_list first;

		assert_int_equal(parse((*row)[0]), 0);
		first = list;
		host_list_format(&list, text, sizeof(text));
		assert_string_equal(text, (*row)[1]);
		assert_int_equal(parse(text), 0);
		assert_memory_equal(&first, &list, sizeof(list));
	}
}

TEST(mistakes_are_named)
{
	static const char *const rows[][2] = {
		{ " , ", "no host is named" },
		{ "a,A", "host a is repeated" },
		{ "host1,2", "host host1 is repeated" },
		{ "a b", "'a b' is no host name" },
		{ "../a", "no host name" },
		{ "1a", "no host name" },
		{ ":2", "no host name" },
		{ "abcdefghijklmnopqrstuvwxyzabcdef", "at most 31" },
		{ "localhost", "another name" },
		{ "0", "1 to 64" },
		{ "64,a", "at most 64 hosts" },
		{ "a:0", "1 to 8" },
		{ "a:", "1 to 8" },
		{ "43:3", "at most 128" },
	};

	for_each_row(row, rows)
	{
		assert_int_equal(parse((*row)[0]), -EINVAL);
		assert_contains(reason.text, (*row)[1]);
	}
}

TEST(an_address_leads_back_to_its_host_and_adapter)
{
	union ibv_gid address;

	assert_int_equal(parse("64:2"), 0);
	for (unsigned int host = 0; host <= MAX_HOSTS; host++) {
		for (unsigned int adapter = 0; adapter <= 2; adapter++) {
			address = host_address(host, adapter);
			assert_int_equal(host_list_find_address(&list, &address),
					 host < MAX_HOSTS && adapter < 2 ? (int)host : -ENOENT);
			assert_int_equal(address_adapter(&address), adapter);
		}
	}
	for (const char *const *text =
		     (const char *const[]){ "127.77.0.0", "127.0.0.1", "10.77.0.1", "::1", NULL };
	     *text; text++) {
		assert_int_equal(gid_parse(*text, &address), 0);
		assert_int_equal(host_list_find_address(&list, &address), -ENOENT);
	}
}

TEST(a_set_is_chosen_and_named)
{
	uint64_t set;
	char text[16];

	assert_int_equal(parse("64"), 0);
	assert_int_equal(host_list_choose_set(&list, "HOST63, host0", ',', &set, &reason), 0);
	assert_true(set == (HOST_BIT(63) | HOST_BIT(0)));
	host_list_name_set(&list, set, text, sizeof(text));
	assert_string_equal(text, "host0,host63");
	host_list_name_set(&list, UINT64_MAX, text, sizeof(text));
	assert_string_equal(text, "host0,host1,...");
	assert_int_equal(host_list_choose_set(&list, "host1,", ',', &set, &reason), -EINVAL);
	assert_contains(reason.text, "uroce status");
}

RUN_TESTS(CASE(spelling_is_forgiven_and_a_list_reads_back_the_same), CASE(mistakes_are_named),
	  CASE(an_address_leads_back_to_its_host_and_adapter), CASE(a_set_is_chosen_and_named))
