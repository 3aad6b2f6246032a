#include "verbs/stand_ins.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/log.h"

struct command {
	struct ib_uverbs_cmd_hdr header;
	union {
		struct ib_uverbs_create_ah create_ah;
		struct ib_uverbs_alloc_mw alloc_mw;
		uint32_t handle;
	};
};

/* Returns a positive errno value, and sets errno to it. The write() is our own wrapper. */
static int execute(const struct ibv_context *context, uint32_t number, struct command *command,
		   size_t response_size)
{
	command->header = (struct ib_uverbs_cmd_hdr){ .command = number,
						      .in_words = sizeof(*command) / 4,
						      .out_words = response_size / 4 };
	return write(context->cmd_fd, command, sizeof(*command)) < 0 ? errno : 0;
}

static int destroy(const struct ibv_context *context, uint32_t number, uint32_t handle, void *shell)
{
	struct command command = { 0 };
	int error;

	command.handle = handle;
	error = execute(context, number, &command, 0);
	if (!error)
		free(shell);
	return error;
}

/* Before glibc 2.33, free() may change errno. */
static void *abandon(void *shell, int error)
{
	free(shell);
	errno = error;
	return NULL;
}

struct ibv_ah *verbs_create_ah(struct ibv_pd *pd, struct ibv_ah_attr *attr)
{
	struct ibv_ah *ah = malloc(sizeof(*ah));
	struct ib_uverbs_create_ah_resp response = { 0 };
	struct command command = {
		.create_ah = { .response = (uintptr_t)&response,
			       .user_handle = (uintptr_t)ah,
			       .pd_handle = pd->handle,
			       .attr = { .grh = { .flow_label = attr->grh.flow_label,
						  .sgid_index = attr->grh.sgid_index,
						  .hop_limit = attr->grh.hop_limit,
						  .traffic_class = attr->grh.traffic_class },
					 .dlid = attr->dlid,
					 .sl = attr->sl,
					 .src_path_bits = attr->src_path_bits,
					 .static_rate = attr->static_rate,
					 .is_global = attr->is_global,
					 .port_num = attr->port_num } }
	};
	int error;

	if (!ah)
		return NULL;
	memcpy(command.create_ah.attr.grh.dgid, &attr->grh.dgid, sizeof(attr->grh.dgid));
	error = execute(pd->context, IB_USER_VERBS_CMD_CREATE_AH, &command, sizeof(response));
	if (error)
		return abandon(ah, error);
	*ah = (struct ibv_ah){ .context = pd->context, .pd = pd, .handle = response.ah_handle };
	return ah;
}

int verbs_destroy_ah(struct ibv_ah *ah)
{
	return destroy(ah->context, IB_USER_VERBS_CMD_DESTROY_AH, ah->handle, ah);
}

struct ibv_mw *verbs_alloc_mw(struct ibv_pd *pd, enum ibv_mw_type type)
{
	struct ibv_mw *mw = malloc(sizeof(*mw));
	struct ib_uverbs_alloc_mw_resp response = { 0 };
	struct command command = { 0 };
	int error;

	if (!mw)
		return NULL;
	command.alloc_mw = (struct ib_uverbs_alloc_mw){ .response = (uintptr_t)&response,
							.pd_handle = pd->handle,
							.mw_type = type };
	error = execute(pd->context, IB_USER_VERBS_CMD_ALLOC_MW, &command, sizeof(response));
	if (error)
		return abandon(mw, error);
	*mw = (struct ibv_mw){ .context = pd->context,
			       .pd = pd,
			       .rkey = response.rkey,
			       .handle = response.mw_handle,
			       .type = type };
	return mw;
}

int verbs_dealloc_mw(struct ibv_mw *mw)
{
	return destroy(mw->context, IB_USER_VERBS_CMD_DEALLOC_MW, mw->handle, mw);
}

struct ibv_cq_ex *verbs_refuse_cq_ex(struct ibv_context *context, struct ibv_cq_init_attr_ex *attr)
{
	errno = -refuse(
		EOPNOTSUPP,
		"ibv_create_cq_ex needs rdma-core 34 or newer; upgrade, or use ibv_create_cq");
	return NULL;
}

struct ibv_qp *verbs_refuse_qp_ex(struct ibv_context *context, struct ibv_qp_init_attr_ex *attr)
{
	errno = -refuse(
		EOPNOTSUPP,
		"ibv_create_qp_ex and the ibv_wr_ calls need rdma-core 34 or newer; upgrade, or use ibv_create_qp and ibv_post_send");
	return NULL;
}
