/* Turns successive readings into rates. */
#include <stdlib.h>

#include "base/clock.h"
#include "cli/top_cluster.h"
#include "cli/top_model.h"
#include "report/array.h"

/* A counter that fell was reset, or belongs to a new device. */
static double rate(uint64_t before, uint64_t now, double seconds)
{
	return now > before ? (double)(now - before) / seconds : 0;
}

static void remember(double history[TOP_HISTORY], double value)
{
	memmove(history + 1, history, (TOP_HISTORY - 1) * sizeof(*history));
	history[0] = value;
}

static void measure_port(struct top_port *port, const struct reading *before,
			 const struct reading *now, double seconds)
{
	for (unsigned int cell = 0; cell < MEMBER_CELLS; cell++) {
		uint64_t first, second;
		bool known = reading_traffic(before, cell, &first) &&
			     reading_traffic(now, cell, &second);

		port->rates[cell] = known ? rate(first, second, seconds) : 0;
		for (unsigned int i = 0; i < now->member_count; i++)
			port->member_rates[i][cell] = rate(before->members[i].cells[cell],
							   now->members[i].cells[cell], seconds);
	}
	/* Older rxe counts packets but no bytes. */
	remember(port->sent, port->rates[port->counts_bytes ? MEMBER_TX_BYTES : MEMBER_TX_PKTS]);
	remember(port->received,
		 port->rates[port->counts_bytes ? MEMBER_RX_BYTES : MEMBER_RX_PKTS]);
	port->points += port->points < TOP_HISTORY;
}

static void update_ports(struct top *top, const struct report *report, double seconds)
{
	struct top_port *ports = NULL;
	size_t count = 0;

	for_each_reading(reading, report) {
		const struct reading *before = report_find(&top->report, reading->name);
		struct top_port *port = array_push(ports, count);
		uint64_t bytes;

		if (before)
			*port = top->ports[before - top->report.readings];
		port->counts_bytes = reading_traffic(reading, MEMBER_TX_BYTES, &bytes);
		if (before)
			measure_port(port, before, reading, seconds);
	}
	free(top->ports);
	top->ports = ports;
}

static int compare_alarms(const void *a, const void *b)
{
	const struct top_alarm *first = a, *second = b;

	if (first->rose_at != second->rose_at)
		return first->rose_at < second->rose_at ? 1 : -1;
	if (first->sample->value != second->sample->value)
		return first->sample->value < second->sample->value ? 1 : -1;
	return strcmp(first->sample->name, second->sample->name);
}

static uint64_t last_rise(const struct top *top, const struct sample *before)
{
	for (size_t i = 0; i < top->alarm_count; i++)
		if (top->alarms[i].sample == before)
			return top->alarms[i].rose_at;
	return 0;
}

static void update_alarms(struct top *top, const struct report *report, double seconds)
{
	uint64_t now = clock_read(CLOCK_REALTIME);
	struct top_alarm *alarms = NULL;
	size_t count = 0;

	for_each_reading(reading, report) {
		const struct reading *earlier = report_find(&top->report, reading->name);

		for_each_sample(sample, reading) {
			const struct sample *before =
				earlier ? reading_find(earlier, sample->name) : NULL;
			struct top_alarm alarm = { .reading = reading, .sample = sample };
			uint64_t trouble = reading_trouble(reading, sample);

			if (!trouble || reading_repeats(reading, sample))
				continue;
			alarm.rate =
				before ? rate(reading_trouble(earlier, before), trouble, seconds)
				       : 0;
			alarm.rose_at = alarm.rate > 0 ? now : last_rise(top, before);
			*array_push(alarms, count) = alarm;
		}
	}
	if (count)
		qsort(alarms, count, sizeof(*alarms), compare_alarms);
	free(top->alarms);
	top->alarms = alarms;
	top->alarm_count = count;
}

static int compare_busiest(const void *a, const void *b)
{
	const struct top_qp *first = a, *second = b;
	double lead = first->sent + first->received - second->sent - second->received;

	if (lead != 0)
		return lead < 0 ? 1 : -1;
	return first->row->qpn < second->row->qpn ? -1 : 1;
}

static void update_qps(struct top *top, const struct report *report, double seconds)
{
	struct qp_list qps;

	source_list_qps(&top->source, &qps);
	free(top->busiest);
	top->busiest = NULL;
	top->busiest_count = 0;
	for (size_t i = 0; i < qps.count; i++) {
		const struct qp_row *row = &qps.rows[i],
				    *before = qp_list_find(&top->qps, row->qpn);
		struct top_qp qp = { .row = row };

		if (!report_find(report, row->label))
			continue;
		/* A QP that was not in the last reading has done everything since then. */
		if (top->report.count) {
			qp.sent = rate(before ? before->tx_bytes : 0, row->tx_bytes, seconds);
			qp.received = rate(before ? before->rx_bytes : 0, row->rx_bytes, seconds);
		}
		*array_push(top->busiest, top->busiest_count) = qp;
	}
	if (top->busiest_count)
		qsort(top->busiest, top->busiest_count, sizeof(*top->busiest), compare_busiest);
	qp_list_free(&top->qps);
	top->qps = qps;
}

static void mark_failed(struct top *top, uint32_t qpn)
{
	for (size_t i = 0; i < top->busiest_count; i++)
		top->busiest[i].failed |= top->busiest[i].row->qpn == qpn;
}

static void update_failure(struct top *top, const struct report *report)
{
	const struct state *state = top->source.state;
	struct error_list list = { 0 };

	top->failure.time = 0;
	if (state)
		error_list_read(&list, state);
	for (size_t i = 0; i < list.count && !top->failure.time; i++)
		if (report_find(report, state->devices[list.errors[i].device].label))
			top->failure = list.errors[i];
	for (size_t i = 0; i < list.count; i++)
		mark_failed(top, list.errors[i].qpn);
	error_list_free(&list);
}

int top_update(struct top *top)
{
	struct report report;
	int error = source_read(&top->source, &report, &top->reason);
	uint64_t now = clock_now();
	double seconds = (double)(now - top->read_at) / SECOND;

	update_ports(top, &report, seconds);
	update_alarms(top, &report, seconds);
	update_qps(top, &report, seconds);
	update_failure(top, &report);
	top_update_cluster(top);
	/* Watching must not keep the devices up, nor tie us to one daemon. */
	source_leave(&top->source);
	report_free(&top->report);
	top->report = report;
	top->read_at = now;
	return error;
}

void top_free(struct top *top)
{
	report_free(&top->report);
	qp_list_free(&top->qps);
	free(top->ports);
	free(top->busiest);
	free(top->flows);
	free(top->alarms);
}
