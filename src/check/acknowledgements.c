#include "check/acknowledgements.h"

#include "base/random.h"
#include "base/task.h"
#include "check/report.h"

#define PATIENCE (500 * MILLISECOND)
#define LARGEST_ELEMENT 1024
#define LAST_EVENTS 1024
#define DESTRUCTIONS 64

/* A newer entry takes the place of an older with the same hash, which costs one stack or check. */
static struct last_event {
	uint64_t element;
	const struct stack *taken;
} last_events[LAST_EVENTS];

static struct destruction {
	pid_t thread; /* 0 while unused */
	uint32_t events;
	uint64_t element, time;
	const char *call;
	const struct stack *stack, *last_event;
} destructions[DESTRUCTIONS];

/* Each entry has one writer but for a collision, so fields are only kept from tearing. */
void acknowledgements_note_event(uint64_t element)
{
	struct last_event *event = &last_events[mix_bits(element) % LAST_EVENTS];

	store_relaxed(&event->taken, stack_here());
	store_relaxed(&event->element, element);
}

static struct spinlock destructions_lock;

void acknowledgements_note_destruction(uint64_t element, uint32_t events, const char *call)
{
	const struct last_event *event = &last_events[mix_bits(element) % LAST_EVENTS];
	struct destruction destruction = {
		gettid(), events, element, clock_now(), call, NULL, NULL
	};

	if (!events || !check_is_on(CHECK_UNACKED_EVENTS))
		return;
	destruction.stack = stack_here();
	if (load_relaxed(&event->element) == element)
		destruction.last_event = load_relaxed(&event->taken);
	spin_lock(&destructions_lock);
	destructions[destruction.thread % DESTRUCTIONS] = destruction;
	spin_unlock(&destructions_lock);
}

static void check_destruction(const struct destruction *destruction)
{
	struct task_wait wait = task_wait(destruction->thread);

	if (wait.kind == WAITS_FOR_FUTEX && wait.address - destruction->element < LARGEST_ELEMENT)
		check_report(
			CHECK_UNACKED_EVENTS, NULL,
			BLAME({ "waits", destruction->stack },
			      { "the last event was taken", destruction->last_event }),
			"%s is waiting for an acknowledgement. The program has taken %u event%s of the object.",
			destruction->call, destruction->events,
			destruction->events == 1 ? "" : "s");
}

void acknowledgements_check(uint64_t now)
{
	for (struct destruction *entry = destructions; entry < destructions + DESTRUCTIONS;
	     entry++) {
		struct destruction due = { 0 };

		spin_lock(&destructions_lock);
		if (entry->thread && now > entry->time + PATIENCE) {
			due = *entry;
			entry->thread = 0;
		}
		spin_unlock(&destructions_lock);
		if (due.thread)
			check_destruction(&due);
	}
}

void acknowledgements_init(void)
{
	destructions_lock = (struct spinlock){ 0 };
	memset(destructions, 0, sizeof(destructions));
}
