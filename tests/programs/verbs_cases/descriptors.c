/* Programs that duplicate, close or use up descriptors without asking whose they are. */
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "children.h"
#include "events.h"

#define TABLE_SIZE 256

static void replace(int *fd, int copy)
{
	CHECK(copy >= 0);
	CHECK_OK(close(*fd));
	*fd = copy;
}

static void check_context_works(struct rig *rig)
{
	struct rig fresh = rig_of(IBV_QPT_RC);

	rig_exchange(rig);
	rig_exchange(&fresh);
	rig_destroy(&fresh);
}

CASE(duplicate_of_the_context_descriptor_works)
{
	struct rig rig = rig_of(IBV_QPT_RC);
	int *fd = &the_context()->cmd_fd;

	replace(fd, dup(*fd));
	check_context_works(&rig);
	replace(fd, dup2(*fd, 200));
	check_context_works(&rig);
	replace(fd, dup3(*fd, 201, O_CLOEXEC));
	check_context_works(&rig);
	replace(fd, fcntl(*fd, F_DUPFD_CLOEXEC, 202));
	check_context_works(&rig);
}

CASE(duplicate_of_a_channel_works)
{
	struct ibv_cq *cq = channel_cq();
	struct rig rig = rig_receiving_on(cq);

	replace(&cq->channel->fd, dup(cq->channel->fd));
	CHECK_OK(ibv_req_notify_cq(cq, 0));
	rig_exchange(&rig);
	expect_cq_event(cq);
	rig_destroy(&rig);
	CHECK_OK(ibv_destroy_cq(cq));
}

static void check_plain_file(int fd)
{
	char text[8] = "";

	CHECK_EQ(write(fd, "plain", 5), 5);
	CHECK_EQ(pread(fd, text, sizeof(text) - 1, 0), 5);
	CHECK(!strcmp(text, "plain"));
}

CASE(file_duplicated_over_the_context_is_a_file)
{
	int fd = the_context()->cmd_fd;

	CHECK_EQ(dup2(memfd_create("plain", 0), fd), fd);
	check_plain_file(fd);
	rig_on_new_context();
}

CASE(numbers_freed_by_close_range_are_plain_files)
{
	int files[32];

	rig_on_new_context();
	CHECK_OK(close_range(3, ~0u, 0));
	for (size_t i = 0; i < ARRAY_SIZE(files); i++)
		files[i] = memfd_create("plain", 0);
	rig_on_new_context();
	for (size_t i = 0; i < ARRAY_SIZE(files); i++)
		check_plain_file(files[i]);
}

CASE(closing_every_unknown_descriptor_spares_the_context)
{
	struct rig rig = rig_on_new_context();

	for (int fd = 3; fd < 4096; fd++)
		if (fd != the_context()->cmd_fd && fd != the_context()->async_fd)
			close(fd);
	CHECK_OK(close_range(4096, ~0u, 0));
	check_context_works(&rig);
}

CASE(full_descriptor_table_fails_only_what_needs_one)
{
	struct rig rig = rig_on_new_context();
	int fds[TABLE_SIZE], count = 0;
	struct rlimit limit;

	CHECK_OK(getrlimit(RLIMIT_NOFILE, &limit));
	limit.rlim_cur = TABLE_SIZE;
	CHECK_OK(setrlimit(RLIMIT_NOFILE, &limit));
	while ((fds[count] = dup(STDERR_FILENO)) >= 0)
		count++;
	CHECK_REFUSED(ibv_create_comp_channel(the_context()), EMFILE);
	CHECK(!ibv_open_device(the_context()->device));
	rig_exchange(&rig);
	while (count)
		CHECK_OK(close(fds[--count]));
	check_context_works(&rig);
	rig_on_new_context();
}

/* More tries than there are blocks of QP numbers. Only a device on the wire has to refuse them. */
CASE(qp_creation_recovers_from_a_full_table)
{
	struct ibv_qp_init_attr attr = plain_qp_attr(IBV_QPT_RC);
	struct ibv_qp *qp = NULL;
	int last = -1;

	CHECK_OK(setrlimit(RLIMIT_NOFILE, &(struct rlimit){ TABLE_SIZE, TABLE_SIZE }));
	for (int fd; (fd = dup(STDERR_FILENO)) >= 0;)
		last = fd;
	CHECK_OK(close(last));
	for (int i = 0; i < 1100 && !qp; i++)
		qp = ibv_create_qp(the_pd(), &attr);
	CHECK_OK(close_range(last - 16, last, 0));
	NOT_NULL(ibv_create_qp(the_pd(), &attr));
}
