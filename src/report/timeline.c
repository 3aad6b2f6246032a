#include "report/timeline.h"

#include <search.h>
#include <stdlib.h>

#include "base/list.h"
#include "report/array.h"
#include "report/json.h"

/* A track is a thread to the format, so a QP's number must not be any thread's. */
#define FIRST_QP_TRACK (1 << 24)
#define ENDING "\n]}\n"

/* A request that has been posted, and not yet completed. */
struct request {
	struct list node;
	uint64_t wr_id, posted;
	bool signaled;
	json_t *text;
};

/* A QP's queues; or with no QP, all SRQs of a process. */
struct track {
	uint64_t key;
	int32_t pid;
	uint32_t qpn;
	struct list sends, receives, node;
};

/* The nth message to a QP takes its nth receive. On UD that holds for each sender. */
struct stream {
	uint64_t key;
	uint64_t serial; /* from 1; Perfetto takes only a number as an arrow's identifier */
	uint64_t sent, received;
};

struct timeline {
	FILE *out;
	uint64_t origin, events, spans, streams;
	bool is_ended, can_seek;
	void *tracks_by_key, *streams_by_key; /* tsearch() trees */
	struct list tracks;
};

static int compare_keys(const void *a, const void *b)
{
	return (*(const uint64_t *)a > *(const uint64_t *)b) -
	       (*(const uint64_t *)a < *(const uint64_t *)b);
}

/* Returns the tree's item with that key, or adds one that is zero but for its key. */
static void *find_or_add(void **tree, uint64_t key, size_t size)
{
	void **found = tfind(&key, tree, compare_keys);
	uint64_t *item;

	if (found)
		return *found;
	item = array_extend(NULL, 0, size);
	*item = key;
	tsearch(item, tree, compare_keys);
	return item;
}

static void emit(struct timeline *timeline, json_t *event)
{
	if (timeline->is_ended)
		fseeko(timeline->out, -(off_t)strlen(ENDING), SEEK_CUR);
	timeline->is_ended = false;
	fputs(timeline->events++ ? ",\n" : "\n", timeline->out);
	json_dumpf(event, timeline->out, JSON_COMPACT | JSON_REAL_PRECISION(15));
	json_decref(event);
}

static json_t *new_event(const struct timeline *timeline, const char *phase, const char *name,
			 int32_t pid, int32_t tid, uint64_t time)
{
	return json_pack("{ss so si si sf}", "ph", phase, "name", json_text(name), "pid", pid,
			 "tid", tid, "ts", (double)(time - min_u64(time, timeline->origin)) / 1000);
}

static json_t *with(json_t *event, const char *key, json_t *value)
{
	json_object_set_new(event, key, value);
	return event;
}

static void emit_name(struct timeline *timeline, const char *what, int32_t pid, int32_t tid,
		      const char *name)
{
	emit(timeline, with(new_event(timeline, "M", what, pid, tid, 0), "args",
			    json_pack("{so}", "name", json_text(name))));
}

static struct track *find_track(struct timeline *timeline, int32_t pid, uint32_t qpn)
{
	struct track *track =
		find_or_add(&timeline->tracks_by_key, (uint64_t)pid << 32 | qpn, sizeof(*track));
	char name[32];

	if (list_linked(&track->node))
		return track;
	track->pid = pid;
	track->qpn = qpn;
	list_init(&track->sends);
	list_init(&track->receives);
	list_append(&timeline->tracks, &track->node);
	snprintf(name, sizeof(name), "QP %#x", qpn);
	if (qpn)
		emit_name(timeline, "thread_name", pid, (int32_t)(FIRST_QP_TRACK + qpn), name);
	return track;
}

/* Requests overlap, which only asynchronous events may do. Viewers group those by name. */
static void end_span(struct timeline *timeline, const struct track *track, const char *queue,
		     struct request *request, uint64_t time, const char *outcome)
{
	json_t *args = json_pack("{so ss}", "request", request->text, "outcome", outcome);
	const char *phases[] = { "b", "e" };
	uint64_t times[] = { request->posted, max_u64(time, request->posted) };
	char name[48];

	if (track->qpn)
		snprintf(name, sizeof(name), "QP %#x %s", track->qpn, queue);
	else
		snprintf(name, sizeof(name), "SRQ %s", queue);
	timeline->spans++;
	for (int i = 0; i < 2; i++) {
		json_t *event = new_event(timeline, phases[i], name, track->pid,
					  (int32_t)(FIRST_QP_TRACK + track->qpn), times[i]);

		with(event, "cat", json_string("request"));
		with(event, "id", json_u64(timeline->spans));
		emit(timeline, i ? event : with(event, "args", args));
	}
	list_remove(&request->node);
	free(request);
}

static void end_all_spans(struct timeline *timeline, struct track *track, uint64_t time)
{
	list_for_each(request, &track->sends, struct request, node)
		end_span(timeline, track, "sends", request, time, "no completion");
	list_for_each(request, &track->receives, struct request, node)
		end_span(timeline, track, "receives", request, time, "no completion");
}

static void begin_span(struct track *track, const struct trace_record *record)
{
	struct request *request = array_extend(NULL, 0, sizeof(*request));
	bool is_send = record->type == TRACE_SEND;

	*request = (struct request){ .wr_id = record->wr_id,
				     .posted = record->time,
				     .signaled = !is_send || record->flags & TRACE_SIGNALED,
				     .text = json_text(record->text) };
	list_append(is_send ? &track->sends : &track->receives, &request->node);
}

/* A request that fails has a completion, whether it asked for one or not. */
static struct request *find_request(struct list *queue, const struct trace_record *completion)
{
	list_for_each(request, queue, struct request, node)
		if (request->wr_id == completion->wr_id &&
		    (request->signaled || completion->status))
			return request;
	return NULL;
}

/* A send's completion stands for the unsignalled ones before it too. */
static void complete(struct timeline *timeline, struct track *track,
		     const struct trace_record *record, const char *text)
{
	bool received = record->flags & TRACE_TAKES_RECEIVE;
	struct request *found = received ? NULL : find_request(&track->sends, record);

	if (found) {
		list_for_each(earlier, &track->sends, struct request, node) {
			if (earlier == found)
				break;
			end_span(timeline, track, "sends", earlier, record->time, "unsignalled");
		}
		end_span(timeline, track, "sends", found, record->time, text);
	} else if ((received || record->status) &&
		   ((found = find_request(&track->receives, record)) ||
		    (found = find_request(&find_track(timeline, track->pid, 0)->receives,
					  record)))) {
		end_span(timeline, track, "receives", found, record->time, text);
	}
}

static struct stream *find_stream(struct timeline *timeline, uint32_t to, uint32_t from)
{
	struct stream *stream =
		find_or_add(&timeline->streams_by_key, (uint64_t)to << 32 | from, sizeof(*stream));

	if (!stream->serial)
		stream->serial = ++timeline->streams;
	return stream;
}

/* Each end works out the arrow's identifier alone, so their records may come in any order. */
static void emit_arrow(struct timeline *timeline, const struct trace_record *record, int32_t tid)
{
	bool sends = record->type == TRACE_SEND;
	uint32_t to = sends ? record->peer_qpn : record->qpn;
	uint32_t from =
		sends ? (record->flags & TRACE_DATAGRAM ? record->qpn : 0) : record->peer_qpn;
	struct stream *stream = find_stream(timeline, to, from);
	json_t *event =
		new_event(timeline, sends ? "s" : "f", "message", record->pid, tid, record->time);
	uint64_t number = sends ? stream->sent++ : stream->received++;

	with(event, "cat", json_string("message"));
	with(event, "id", json_u64(stream->serial << 32 | (uint32_t)number));
	emit(timeline, sends ? event : with(event, "bp", json_string("e")));
}

static void emit_slice(struct timeline *timeline, const struct trace_record *record, int32_t tid,
		       const char *text)
{
	static const char *const categories[TRACE_TYPES] = {
		[TRACE_CALL] = "call",	  [TRACE_SEND] = "post",
		[TRACE_RECEIVE] = "post", [TRACE_COMPLETION] = "completion",
		[TRACE_STATE] = "state",  [TRACE_EVENT] = "event",
		[TRACE_FAULT] = "fault",
	};
	bool instant = record->type > TRACE_COMPLETION;
	json_t *event = new_event(timeline, instant ? "i" : "X", record->name, record->pid, tid,
				  record->time);
	json_t *args = json_pack("{so}", "detail", json_text(text + (*text == ' ')));

	if (record->qpn)
		with(args, "qp", json_sprintf("%#x", record->qpn));
	if (record->type >= TRACE_SEND && !instant)
		with(args, "wr_id", json_sprintf("0x%llx", (unsigned long long)record->wr_id));
	/* A list's requests, and threads that share a QP, would make its slices overlap. */
	if (!instant)
		with(event, "dur",
		     json_real(tid < FIRST_QP_TRACK ? (double)record->duration / 1000 : 0.001));
	emit(timeline,
	     with(with(event, "cat", json_string(categories[record->type])), "args", args));
}

/* What was sent to a QP's earlier connection will never arrive. */
static void follow_state(struct timeline *timeline, struct track *track,
			 const struct trace_record *record)
{
	struct stream *stream = find_stream(timeline, record->qpn, 0);

	if (!strstr(record->text, "-> RESET"))
		return;
	end_all_spans(timeline, track, record->time);
	stream->received = stream->sent = max_u64(stream->sent, stream->received);
}

void timeline_add(struct timeline *timeline, const struct trace_record *record, const char *process,
		  const char *text)
{
	bool on_qp = record->qpn && record->type != TRACE_CALL;
	int32_t tid = on_qp ? (int32_t)(FIRST_QP_TRACK + record->qpn) : record->tid;
	struct track *track = find_track(timeline, record->pid, on_qp ? record->qpn : 0);

	if (record->type == TRACE_PROCESS) {
		emit_name(timeline, "process_name", record->pid, record->pid, process);
		return;
	}
	emit_slice(timeline, record, tid, text);
	if (record->flags & TRACE_TAKES_RECEIVE)
		emit_arrow(timeline, record, tid);
	if (record->type == TRACE_SEND || record->type == TRACE_RECEIVE)
		begin_span(track, record);
	else if (record->type == TRACE_COMPLETION)
		complete(timeline, track, record, text + (*text == ' '));
	else if (record->type == TRACE_STATE)
		follow_state(timeline, track, record);
}

static void end_file(struct timeline *timeline)
{
	if (!timeline->is_ended)
		fputs(ENDING, timeline->out);
	timeline->is_ended = true;
}

void timeline_flush(struct timeline *timeline)
{
	if (timeline->can_seek)
		end_file(timeline);
	fflush(timeline->out);
}

struct timeline *timeline_open(FILE *out, uint64_t origin)
{
	struct timeline *timeline = array_extend(NULL, 0, sizeof(*timeline));

	*timeline = (struct timeline){ .out = out, .origin = origin, .can_seek = ftello(out) >= 0 };
	list_init(&timeline->tracks);
	fputs("{\"displayTimeUnit\":\"ns\",\"traceEvents\":[", out);
	timeline_flush(timeline);
	return timeline;
}

void timeline_close(struct timeline *timeline, uint64_t now)
{
	list_for_each(track, &timeline->tracks, struct track, node)
		end_all_spans(timeline, track, now);
	end_file(timeline);
	fflush(timeline->out);
	tdestroy(timeline->tracks_by_key, free);
	tdestroy(timeline->streams_by_key, free);
	free(timeline);
}
