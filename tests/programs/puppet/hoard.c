/* Commands that create resources by the dozen, only to hold them. */
#include <sys/mman.h>
#include <unistd.h>

#include "common/xrc.h"
#include "puppet.h"

#define MOST_HELD 4096
#define REGION_BYTES 4096

static void *make_mr(void)
{
	static char page[REGION_BYTES];

	return ibv_reg_mr(adapter->pd, page, sizeof(page), IBV_ACCESS_LOCAL_WRITE);
}

static void *make_mw(void)
{
	return ibv_alloc_mw(adapter->pd, IBV_MW_TYPE_2);
}

static void *make_cq(void)
{
	return ibv_create_cq(adapter->context, 4, NULL, NULL, 0);
}

static void *make_qp(void)
{
	static struct ibv_cq *cq;
	struct ibv_qp_init_attr attr = { .cap = { 1, 1, 1, 1, 0 },
					 .qp_type = argument_or("type", IBV_QPT_RC) };

	if (!cq)
		cq = NOT_NULL(make_cq());
	attr.send_cq = attr.recv_cq = cq;
	return ibv_create_qp(adapter->pd, &attr);
}

static void *make_srq(void)
{
	struct ibv_srq_init_attr attr = { .attr = { .max_wr = 1, .max_sge = 1 } };

	return ibv_create_srq(adapter->pd, &attr);
}

static void *make_pd(void)
{
	return ibv_alloc_pd(adapter->context);
}

static void *make_ah(void)
{
	struct ibv_ah_attr route = adapter_route(adapter, adapter->gid);

	return ibv_create_ah(adapter->pd, &route);
}

static void *make_xrcd(void)
{
	return xrcd_try_open(adapter->context, -1, 0);
}

static void *make_td(void)
{
	return ibv_alloc_td(adapter->context, &(struct ibv_td_init_attr){ 0 });
}

static void *make_dm(void)
{
	return ibv_alloc_dm(adapter->context,
			    &(struct ibv_alloc_dm_attr){ .length = REGION_BYTES });
}

static void *make_dmabuf_mr(void)
{
	static int fd = -1;

	if (fd < 0)
		CHECK_OK(ftruncate(fd = memfd_create("gpu", 0), REGION_BYTES));
	return ibv_reg_dmabuf_mr(adapter->pd, 0, REGION_BYTES, 0, fd, IBV_ACCESS_LOCAL_WRITE);
}

/* clang-format off */
#define RESOURCES(each)                                                                  \
	each(mr, ibv_dereg_mr) each(mw, ibv_dealloc_mw) each(qp, ibv_destroy_qp)         \
	each(cq, ibv_destroy_cq) each(srq, ibv_destroy_srq) each(pd, ibv_dealloc_pd)     \
	each(ah, ibv_destroy_ah)
#define RESOURCES_WITHOUT_MAXIMUM(each)                                                  \
	each(xrcd, ibv_close_xrcd) each(td, ibv_dealloc_td) each(dm, ibv_free_dm)        \
	each(dmabuf_mr, ibv_dereg_mr)
/* clang-format on */

#define DEFINE_DROP(name, verb)              \
	static int drop_##name(void *object) \
	{                                    \
		return verb(object);         \
	}
RESOURCES(DEFINE_DROP)
RESOURCES_WITHOUT_MAXIMUM(DEFINE_DROP)

#define ROW(name, verb) { #name, make_##name, drop_##name },
static const struct resource {
	const char *name;
	void *(*make)(void);
	int (*drop)(void *object);
} resources[] = { RESOURCES(ROW) RESOURCES_WITHOUT_MAXIMUM(ROW) };

static struct holding {
	const struct resource *resource;
	void *object;
} holdings[MOST_HELD];
static size_t held;

/* Tries that many times. Every failure must have the same errno. */
static void hoard_one_kind(const struct resource *resource, uint64_t attempts)
{
	size_t before = held;
	int error = 0;

	while (attempts--) {
		void *object = resource->make();

		CHECK(object || !error || errno == error);
		CHECK(held < MOST_HELD);
		if (object)
			holdings[held++] = (struct holding){ resource, object };
		else
			error = errno;
	}
	answer("made", held - before);
	answer("errno", error);
}

static void hoard(void)
{
	for (size_t i = 0; i < ARRAY_SIZE(resources); i++)
		if (argument_or(resources[i].name, 0))
			hoard_one_kind(&resources[i], argument(resources[i].name));
}

static void release(void)
{
	while (held) {
		held--;
		CHECK_OK(holdings[held].resource->drop(holdings[held].object));
	}
}

/* Takes and returns resources until it is killed, which may then be in the middle of either. */
static void churn(void)
{
	for (double end = now_seconds() + PATIENCE_SECONDS; now_seconds() < end;) {
		for (size_t i = 0; i < ARRAY_SIZE(resources); i++) {
			void *object = resources[i].make();

			if (object)
				CHECK_OK(resources[i].drop(object));
		}
	}
}

static void report_limits(void)
{
	struct ibv_device_attr attr;

	CHECK_OK(ibv_query_device(adapter->context, &attr));
#define ANSWER_LIMIT(name, verb) answer(#name, attr.max_##name);
	RESOURCES(ANSWER_LIMIT)
	answer("cqe", attr.max_cqe);
	answer("memory", attr.max_mr_size);
}

const struct command hoard_commands[] = {
	{ "hoard", hoard },	     { "release", release }, { "churn", churn },
	{ "limits", report_limits }, { NULL, NULL },
};
