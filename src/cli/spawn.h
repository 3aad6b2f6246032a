#pragma once

#include "daemon/daemon.h"

/* Starts a daemon, and returns when it is ready. The caller holds the start lock. */
int spawn_daemon(const struct directory *directory, const struct daemon_orders *orders,
		 struct reason *reason);
