#include "progress/driver.h"

static enum driver next_driver(enum driver driver, enum driver_event event)
{
	switch (event) {
	case PROGRAM_USES:
		return driver == DRIVER_DORMANT ? DRIVER_STANDBY : driver;
	case PROGRAM_POLLS:
		return DRIVER_PROGRAM;
	case PROGRAM_LEAVES:
		return driver == DRIVER_PROGRAM ? DRIVER_STANDBY : driver;
	case THREAD_WAKES:
		return driver == DRIVER_PROGRAM ? driver : DRIVER_THREAD;
	case THREAD_NAPS:
		return driver == DRIVER_PROGRAM ? driver : DRIVER_STANDBY;
	default:
		return driver == DRIVER_PROGRAM ? driver : DRIVER_DORMANT;
	}
}

struct driver_step driver_step(enum driver driver, enum driver_event event)
{
	static const enum attention attentions[DRIVERS] = {
		[DRIVER_DORMANT] = ATTENTION_ASLEEP,
		[DRIVER_STANDBY] = ATTENTION_WATCHING,
		[DRIVER_THREAD] = ATTENTION_POLLING,
		[DRIVER_PROGRAM] = ATTENTION_POLLING,
	};
	enum driver next = next_driver(driver, event);
	/* A sender wakes the thread once for each sleep, so each sleep must be announced. */
	bool sleeps_anew = next != DRIVER_PROGRAM && event >= THREAD_NAPS;

	return (struct driver_step){
		.next = next,
		.publishes = next != driver || sleeps_anew,
		.attention = attentions[next],
		.wakes_thread =
			driver == DRIVER_DORMANT && next != driver && event <= PROGRAM_LEAVES,
		.watches_sockets = driver == DRIVER_PROGRAM && next != driver,
		.unwatches_sockets = next == DRIVER_PROGRAM && next != driver,
	};
}
