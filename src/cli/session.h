/* The command line's connection to the devices. */
#pragma once

#include "control/directory.h"
#include "control/protocol.h"
#include "device/summary.h"

/* In a sweep's directory: the device options that its command asked for in vain. */
#define WANTED_OPTIONS_FILE "wanted-options"

struct session {
	struct directory directory;
	int control;
	int lease; /* keeps the devices up */
	struct state *state;
	unsigned int host; /* by --host or $UROCE_HOST, as state_choose_host() gives it */
};

/*
 * Joins the running devices, first replacing a daemon that has died under its programs. Returns
 * -ESRCH if none are up.
 */
int session_join(struct session *session, struct reason *reason);
/* The same, but starts them if none are up. If `exact`, running ones must have these settings. */
int session_start(struct session *session, const struct settings *settings, bool exact,
		  struct reason *reason);
void session_close(struct session *session);
/* `uroce down`. Returns how many programs were still using them. */
int session_remove_devices(struct reason *reason);
/* On failure the reply has a reason. */
int session_call(struct session *session, struct control_request *request,
		 struct control_reply *reply);
/* The folder that holds the sys/ and dev/ of the session's host. */
void session_tree_root(const struct session *session, char path[PATH_MAX]);

/* A whole subcommand: joins, makes one request, and returns the exit status. */
int ask_daemon(struct control_request *request);

/* Maps a live lane's header, where its QP summaries are, or returns NULL. */
struct lane_header *session_map_lane(struct session *session, uint32_t lane);
void session_unmap_lane(struct lane_header *header);
