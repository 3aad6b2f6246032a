#include <fcntl.h>
#include <poll.h>
#include <semaphore.h>
#include <sys/uio.h>

#include "base/fd.h"
#include "progress/events.h"
#include "support/dice.h"
#include "support/unit.h"

struct reader {
	pthread_t thread;
	bool pauses; /* with a count in hand */
	int error;
	uint64_t element;
};

static struct event_queue *queue;
static int fd;
static struct event_source first, second;
static sem_t reading, has_count, may_go_on;
static _Thread_local struct reader *this_reader;

/* Stands in for libc's, to stop a reader between the descriptor and the queue. */
ssize_t readv(int from, const struct iovec *pieces, int count)
{
	ssize_t result;

	if (this_reader)
		sem_post(&reading);
	result = read(from, pieces->iov_base, pieces->iov_len);
	if (this_reader && this_reader->pauses) {
		this_reader->pauses = false;
		sem_post(&has_count);
		sem_wait(&may_go_on);
	}
	return result;
}

static void start(int flags)
{
	if (queue) {
		event_queue_put(queue);
		close(fd);
	}
	fd = event_queue_create(&queue);
	assert_true(fd >= 0);
	fcntl(fd, F_SETFL, flags);
	first = (struct event_source){ queue, 1, 0 };
	second = (struct event_source){ queue, 2, 0 };
	sem_init(&reading, 0, 0);
	sem_init(&has_count, 0, 0);
	sem_init(&may_go_on, 0, 0);
}

static bool is_readable(void)
{
	return poll(&(struct pollfd){ fd, POLLIN, 0 }, 1, 0) == 1;
}

static void expect_event(uint64_t element, uint32_t type)
{
	uint64_t its_element;
	uint32_t its_type;

	assert_true(is_readable());
	assert_int_equal(event_queue_read(queue, fd, &its_element, &its_type), 0);
	assert_int_equal(its_element, element);
	assert_int_equal(its_type, type);
}

static void *read_one(void *argument)
{
	this_reader = argument;
	this_reader->error = event_queue_read(queue, fd, &this_reader->element, &(uint32_t){ 0 });
	return NULL;
}

static void start_reader(struct reader *reader, bool pauses)
{
	*reader = (struct reader){ .pauses = pauses };
	assert_int_equal(pthread_create(&reader->thread, NULL, read_one, reader), 0);
	sem_wait(&reading);
	if (pauses)
		sem_wait(&has_count);
}

static void finish_reader(struct reader *reader, int error, uint64_t element)
{
	pthread_join(reader->thread, NULL);
	assert_int_equal(reader->error, error);
	assert_int_equal(reader->element, element);
}

TEST(events_come_in_order_and_are_counted_when_read)
{
	start(O_NONBLOCK);
	event_source_raise(&first, 7);
	event_queue_raise(queue, 9, 8, NULL);
	event_source_raise(&first, 9);
	assert_int_equal(first.reported, 0);
	expect_event(1, 7);
	expect_event(9, 8);
	expect_event(1, 9);
	assert_int_equal(first.reported, 2);
	assert_int_equal(event_queue_read(queue, fd, &(uint64_t){ 0 }, &(uint32_t){ 0 }), -EAGAIN);
}

TEST(a_kept_event_is_read_as_often_as_it_was_posted)
{
	struct event kept = { .element = 1, .reported = &first.reported };

	start(0);
	for (int i = 0; i < 4; i++)
		event_queue_post(queue, &kept);
	event_source_raise(&second, 0);
	expect_event(1, 0);
	expect_event(2, 0);
	expect_event(1, 0);
	event_queue_withdraw(queue, &first.reported);
	assert_false(is_readable());
	event_queue_post(queue, &kept);
	expect_event(1, 0);
	assert_false(is_readable());
	assert_int_equal(first.reported, 3);
}

TEST(a_reader_whose_event_was_withdrawn_finds_none)
{
	struct reader reader;

	start(O_NONBLOCK);
	event_source_raise(&first, 0);
	event_source_raise(&first, 0);
	start_reader(&reader, true);
	event_queue_withdraw(queue, &first.reported);
	/* Taking the other count back now could block, if the reader got to it first. */
	assert_true(is_readable());
	sem_post(&may_go_on);
	finish_reader(&reader, -EAGAIN, 0);
	assert_false(is_readable());
	assert_int_equal(first.reported, 0);
	event_source_raise(&second, 0);
	expect_event(2, 0);
}

TEST(a_blocking_reader_whose_event_was_withdrawn_waits_for_the_next)
{
	struct reader reader;

	start(0);
	event_source_raise(&first, 0);
	start_reader(&reader, true);
	event_queue_withdraw(queue, &first.reported);
	sem_post(&may_go_on);
	sem_wait(&reading);
	event_source_raise(&second, 0);
	finish_reader(&reader, 0, 2);
	assert_false(is_readable());
}

TEST(a_withdrawn_events_count_serves_for_another_only_once)
{
	struct reader reader;

	start(0);
	event_source_raise(&first, 0);
	event_source_raise(&second, 0);
	start_reader(&reader, true);
	event_queue_withdraw(queue, &first.reported);
	sem_post(&may_go_on);
	finish_reader(&reader, 0, 2);
	assert_false(is_readable());
}

TEST(a_cancelled_reader_does_not_hinder_withdrawal)
{
	struct reader reader;

	start(0);
	start_reader(&reader, false);
	pthread_cancel(reader.thread);
	pthread_join(reader.thread, NULL);
	event_source_raise(&first, 0);
	event_queue_withdraw(queue, &first.reported);
	assert_false(is_readable());
}

#define OBJECTS 3000
#define READERS 3

static struct event_source objects[OBJECTS];
static uint32_t times_read[OBJECTS];

static void *read_all(void *argument)
{
	uint64_t element;

	while (!event_queue_read(queue, fd, &element, &(uint32_t){ 0 }) && element < OBJECTS)
		fetch_add(&times_read[element], 1);
	return NULL;
}

TEST(racing_readers_get_just_the_events_that_are_reported)
{
	static uint32_t expected[OBJECTS];
	pthread_t threads[READERS];
	uint64_t dice = 1;

	start(0);
	for_each_row(thread, threads) assert_false(pthread_create(thread, NULL, read_all, NULL));
	for (uint32_t i = 0; i < OBJECTS; i++) {
		objects[i] = (struct event_source){ queue, i, 0 };
		expected[i] = 1 + roll(&dice, 3);
		for (uint32_t n = expected[i]; n; n--)
			event_source_raise(&objects[i], 0);
		if (roll(&dice, 2)) {
			event_queue_withdraw(queue, &objects[i].reported);
			expected[i] = objects[i].reported;
		}
	}
	for_each_row(thread, threads) event_queue_raise(queue, OBJECTS, 0, NULL);
	for_each_row(thread, threads) pthread_join(*thread, NULL);
	assert_memory_equal(times_read, expected, sizeof(expected));
	assert_false(is_readable());
}

RUN_TESTS(CASE(events_come_in_order_and_are_counted_when_read),
	  CASE(a_kept_event_is_read_as_often_as_it_was_posted),
	  CASE(a_reader_whose_event_was_withdrawn_finds_none),
	  CASE(a_blocking_reader_whose_event_was_withdrawn_waits_for_the_next),
	  CASE(a_withdrawn_events_count_serves_for_another_only_once),
	  CASE(a_cancelled_reader_does_not_hinder_withdrawal),
	  CASE(racing_readers_get_just_the_events_that_are_reported))
