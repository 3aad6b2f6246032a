#include "device/settings.h"
#include "support/unit.h"

static struct settings settings, other;
static struct adapter adapter;
static struct reason reason;

static int apply(struct settings *to, const char *name, const char *limits)
{
	int error;

	settings_init(to);
	error = limits ? settings_add_limit(to, limits, &reason) : 0;
	if (!error && name)
		error = settings_set_adapter(to, name, &reason);
	settings_load_adapter(to, &adapter);
	return error;
}

TEST(portable_is_as_strict_as_each_adapter)
{
	struct adapter portable;

	adapter_load(ADAPTER_PORTABLE, &portable);
	for_each_hardware_adapter(id) {
		adapter_load(id, &adapter);
		for (enum trait trait = 0; trait < FIRST_HABIT; trait++)
			assert_true(portable.traits[trait] <= adapter.traits[trait]);
		for (enum trait trait = FIRST_HABIT; trait < HABIT_IPV4_GID_INDEX; trait++)
			assert_true(portable.traits[trait] >= adapter.traits[trait]);
	}
}

TEST(no_row_exceeds_what_is_fixed_in_size)
{
	for (enum adapter_id id = 0; id < ADAPTERS; id++) {
		adapter_load(id, &adapter);
		assert_in_range(adapter_limit(&adapter, LIMIT_SGE), 1, MAX_SGE);
		assert_true(adapter_limit(&adapter, LIMIT_SRQ_SGE) <= MAX_SGE);
		assert_in_range(adapter_limit(&adapter, LIMIT_RD_ATOMIC), 1, MAX_RD_ATOMIC);
		assert_in_range(adapter_limit(&adapter, LIMIT_MESSAGE), 1, MAX_MESSAGE_SIZE);
		assert_true(adapter_limit(&adapter, LIMIT_INLINE) <= MAX_INLINE_DATA);
		assert_true(adapter.traits[HABIT_IPV4_GID_INDEX] < GID_TABLE_SIZE);
	}
	for_each_row(info, trait_infos) assert_non_null(info->name);
}

TEST(a_limit_lowers_and_never_raises)
{
	assert_int_equal(apply(&settings, "irdma", "sge=30,WR = 1k,qp=5000,memlock=1.5M"), 0);
	assert_int_equal(adapter_limit(&adapter, LIMIT_SGE), 6);
	assert_int_equal(adapter_limit(&adapter, LIMIT_QP), 4092);
	assert_int_equal(adapter_limit(&adapter, LIMIT_QP_WR), 1024);
	assert_int_equal(adapter_limit(&adapter, LIMIT_SRQ_WR), 0);
	assert_int_equal(adapter_limit(&adapter, LIMIT_MEMLOCK), 1536 * KIB);
	assert_string_equal(adapter_origin(&adapter, LIMIT_SGE).text, " (irdma's max_sge)");
	assert_string_equal(adapter_origin(&adapter, LIMIT_QP_WR).text, " (--limit wr)");
	assert_int_equal(apply(&settings, "mlx5", "mr=512k"), 0);
	assert_int_equal(adapter_limit(&adapter, LIMIT_MR), 512 * KIB);
}

TEST(mistakes_are_named_with_their_cure)
{
	static const char *const rows[][3] = {
		{ "mlx4", NULL, "choose mlx5, bnxt_re, irdma, qedr, rxe or portable" },
		{ "", NULL, "'' is no adapter" },
		{ NULL, "sge=33", "from 1 to 32" },
		{ NULL, "wr=0", "from 1 to" },
		{ NULL, "cqe=-1", "from 1 to" },
		{ NULL, "inline=2k", "from 0 to 1024" },
		{ NULL, "rd_atomic=129", "from 0 to 128" },
		{ NULL, "memlock=lots", "as in 64M" },
		{ NULL, "depth=1", "memory, wr, sge, cqe, rd_atomic, inline or memlock" },
	};

	for_each_row(row, rows)
	{
		assert_int_equal(apply(&settings, (*row)[0], (*row)[1]), -EINVAL);
		assert_contains(reason.text, (*row)[2]);
	}
	assert_int_equal(apply(&settings, "qedr", NULL), 0);
	assert_int_equal(settings_set_adapter(&settings, "rxe", &reason), -EINVAL);
}

TEST(settings_are_compared_by_their_effect)
{
	assert_int_equal(apply(&settings, "bnxt_re", "inline=200,wr=16"), 0);
	assert_int_equal(apply(&other, " Bng_re\n", "wr=0x10"), 0);
	assert_int_equal(settings_compare(&settings, &other, &reason), 0);
	assert_int_equal(apply(&other, "bnxt_re", "wr=17"), 0);
	assert_int_equal(settings_compare(&settings, &other, &reason), -EEXIST);
	assert_contains(reason.text, "with --limit wr=16, but this asks for --limit wr=17;");
}

RUN_TESTS(CASE(portable_is_as_strict_as_each_adapter), CASE(no_row_exceeds_what_is_fixed_in_size),
	  CASE(a_limit_lowers_and_never_raises), CASE(mistakes_are_named_with_their_cure),
	  CASE(settings_are_compared_by_their_effect))
