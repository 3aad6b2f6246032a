/* Helpers for a process that keeps its signals blocked. */
#pragma once

#include <signal.h>
#include <stdbool.h>

sigset_t signal_set_of(int number);
/* Removes the signal if it is pending, and says whether it was. */
bool signal_take_pending(int number, siginfo_t *info);
/* Lets a pending signal take its default action, and blocks it again. */
void signal_deliver(int number);
/* Exits with the code, or dies of the signal, in a status from waitpid(). Dumps no core. */
_Noreturn void exit_like(int status);
