#include "uapi/event_file.h"

#include "base/guard.h"
#include "check/checker.h"
#include "objects/process.h"
#include "progress/polling.h"

struct event_file {
	struct file file;
	struct event_queue *queue;
	bool completions;
};

static ssize_t event_read(struct file *file, int fd, void *buffer, size_t length)
{
	struct event_file *events = (struct event_file *)file;
	size_t size = events->completions ? sizeof(struct ib_uverbs_comp_event_desc)
					  : sizeof(struct ib_uverbs_async_event_desc);
	struct ib_uverbs_async_event_desc event = { 0 };
	uint64_t element;
	int error = file_check_owner(file);

	if (error || length < size)
		return error ? error : -EINVAL;
	if (events->completions && checker_is_on())
		checker_note_waiting(events->queue, fd);
	if (events->completions)
		polling_about_to_block(&file->process->engine);
	error = event_queue_read(events->queue, fd, &element, &event.event_type);
	if (error)
		return error;
	if (checker_is_on())
		checker_note_event(element);
	event.element = element;
	return guard_copy(buffer, &event, size) ? -EFAULT : (ssize_t)size;
}

static ssize_t event_write(struct file *file, int fd, const void *buffer, size_t length)
{
	return -EINVAL;
}

static void event_release(struct file *file)
{
	event_queue_put(((struct event_file *)file)->queue);
}

static const struct file_ops event_ops = { .read = event_read,
					   .write = event_write,
					   .release = event_release };

int event_file_create(struct process *process, bool completions, struct event_queue **queue)
{
	struct event_file *events = file_create(&event_ops, sizeof(*events), process);
	int fd = events ? event_queue_create(&events->queue) : -ENOMEM;

	if (fd < 0) {
		file_put((struct file *)events);
		return fd;
	}
	events->completions = completions;
	*queue = events->queue;
	return file_install(fd, &events->file);
}

struct event_queue *event_file_find_channel(int fd)
{
	struct file *file = file_get(fd);
	struct event_file *events = (struct event_file *)file;
	struct event_queue *queue = NULL;

	if (file && file->ops == &event_ops && events->completions && !file_check_owner(file)) {
		queue = events->queue;
		event_queue_hold(queue);
	}
	file_put(file);
	return queue;
}
