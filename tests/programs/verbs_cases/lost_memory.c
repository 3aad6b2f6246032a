/* Registered memory that the program has since taken away. Nothing pins it, so access fails. */
#include <setjmp.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "children.h"

/* The page that is lost lies in the middle of a message. */
#define LENGTH (3 * PAGE)

static sigjmp_buf recovery;
static void *volatile fault_address;

static void unmap(void *page)
{
	CHECK_OK(munmap(page, PAGE));
}

static void protect(void *page)
{
	CHECK_OK(mprotect(page, PAGE, PROT_NONE));
}

/* Touching a page past the end of its file raises SIGBUS. */
static void map_past_end_of_file(void *page)
{
	int fd = memfd_create("empty", 0);

	CHECK(mmap(page, PAGE, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, fd, 0) == page);
	close(fd);
}

/* It has worked once, so nothing new will be mapped into the hole. */
static struct rig used_rig(void)
{
	struct rig rig = rig_of(IBV_QPT_RC);

	rig_exchange(&rig);
	rig_receive(&rig, 0, LENGTH);
	return rig;
}

static void check_local_loss(void (*lose)(void *page), enum ibv_wr_opcode opcode)
{
	struct rig rig = used_rig();

	check_context("local memory, opcode %d", opcode);
	lose(region_at(rig.local, PAGE));
	rig_post(&rig, opcode, 0, LENGTH);
	COMPLETION(rig.a->send_cq, IBV_WC_LOC_PROT_ERR);
}

static void check_remote_loss(void (*lose)(void *page), enum ibv_wr_opcode opcode)
{
	size_t length = opcode == IBV_WR_ATOMIC_FETCH_AND_ADD ? 8 : LENGTH;
	struct rig rig = used_rig();
	struct ibv_wc wc;

	check_context("remote memory, opcode %d", opcode);
	lose(region_at(rig.remote, length > PAGE ? PAGE : 0));
	rig_post(&rig, opcode, 0, length);
	WAIT_UNTIL(ibv_poll_cq(rig.a->send_cq, 1, &wc) == 1);
	if (opcode == IBV_WR_SEND) {
		CHECK_EQ(wc.status, IBV_WC_REM_OP_ERR);
		COMPLETION(rig.b->recv_cq, IBV_WC_LOC_PROT_ERR);
	} else {
		/* The specification has no such fault, and either NAK describes it. */
		CHECK(wc.status == IBV_WC_REM_ACCESS_ERR || wc.status == IBV_WC_REM_OP_ERR);
	}
}

static void check_every_loss(void (*lose)(void *page))
{
	static const enum ibv_wr_opcode opcodes[] = { IBV_WR_SEND, IBV_WR_RDMA_WRITE,
						      IBV_WR_RDMA_READ };

	for (size_t i = 0; i < ARRAY_SIZE(opcodes); i++) {
		check_local_loss(lose, opcodes[i]);
		check_remote_loss(lose, opcodes[i]);
	}
	check_remote_loss(lose, IBV_WR_ATOMIC_FETCH_AND_ADD);
}

CASE(unmapped_memory_gives_error_completions)
{
	check_every_loss(unmap);
}

CASE(protected_memory_gives_error_completions)
{
	check_every_loss(protect);
}

CASE(truncated_file_gives_error_completions)
{
	check_every_loss(map_past_end_of_file);
}

CASE(lost_memory_is_survived_with_every_signal_blocked)
{
	sigset_t set;

	sigfillset(&set);
	sigdelset(&set, SIGALRM);
	CHECK_OK(pthread_sigmask(SIG_BLOCK, &set, NULL));
	check_every_loss(protect);
}

static void recover(__attribute__((unused)) int number, siginfo_t *info,
		    __attribute__((unused)) void *context)
{
	if (info->si_addr != fault_address)
		FAIL("the program's handler was given the device's fault");
	siglongjmp(recovery, 1);
}

static void install_handler(void)
{
	struct sigaction action = { .sa_sigaction = recover, .sa_flags = SA_SIGINFO };

	CHECK_OK(sigaction(SIGSEGV, &action, NULL));
}

static void cause_fault(void)
{
	fault_address = pages_map(PAGE);
	protect(fault_address);
	*(volatile char *)fault_address = 1;
	FAIL("a write to a protected page went through");
}

static void check_faults_go_to_their_owners(void)
{
	struct sigaction current;

	check_every_loss(protect);
	if (!sigsetjmp(recovery, 1))
		cause_fault();
	check_every_loss(protect);
	CHECK_OK(sigaction(SIGSEGV, NULL, &current));
	CHECK(current.sa_sigaction == recover);
}

CASE(segv_handler_installed_before_opening_works)
{
	install_handler();
	check_faults_go_to_their_owners();
}

CASE(segv_handler_installed_after_opening_works)
{
	used_rig();
	install_handler();
	check_faults_go_to_their_owners();
}

static void crash(__attribute__((unused)) struct rig *rig)
{
	struct rlimit no_core = { 0, 0 };

	CHECK_OK(setrlimit(RLIMIT_CORE, &no_core));
	rig_on_new_context();
	signal(SIGSEGV, SIG_DFL);
	cause_fault();
}

CASE(programs_own_fault_still_kills_it)
{
	int status = run_in_child(crash, NULL);

	CHECK(WIFSIGNALED(status));
	CHECK_EQ(WTERMSIG(status), SIGSEGV);
}
