/*
 * The parent of a command that uroce waits for.
 *
 * A process cannot tell a signal that was sent to it alone from one sent to its process group, so
 * uroce alone cannot know whether the command has received it too. The monitor is a third member of
 * the group, to which nobody sends signals by pid: if it has the same signal pending, the signal
 * went to the group. It also keeps running while uroce is stopped, so it can continue uroce when
 * the command continues.
 */
#pragma once

#include <signal.h>
#include <stdbool.h>

struct launch {
	char **command;		     /* the tail of main()'s argv */
	int (*exec)(char **command); /* returns an exit status if it fails */
	sigset_t mask;		     /* the command starts with this mask and this action */
	sighandler_t sigchld_action;
};

/*
 * Runs in a child of uroce, with all signals blocked: starts the command, and ends as it does.
 *
 * On `socket`, uroce sends a struct signalfd_siginfo for each signal that it receives. The monitor
 * sends an int: the signal that stopped the command, or SIGCONT when it has continued.
 */
_Noreturn void monitor_run(int socket, const struct launch *launch);
/* Closes what was inherited for the command, so that a pipe or a lock ends when it lets go. */
void close_commands_descriptors(void);
/* Whether that `uroce run` is waiting for that command. */
bool monitor_serves(pid_t uroce, pid_t command);
