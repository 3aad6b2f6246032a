#include "cli/top_cluster.h"

#include <stdlib.h>

#include "cli/top_screen.h"
#include "report/array.h"
#include "report/format.h"

#define SECTION_OVERHEAD 2 /* the bar and an empty line */

/* A UD QP has no one peer. */
static int peer_host(const struct state *state, const struct qp_row *row)
{
	union ibv_gid address;

	if (gid_parse(row->peer.text, &address))
		return strcmp(row->type, "UD") ? -ENOENT : NO_HOST;
	if (gid_is_loopback(&address) && !address_is_in_cluster_range(&address))
		return row->host;
	return host_list_find_address(&state->settings.hosts, &address);
}

static struct top_flow *find_flow(struct top *top, unsigned int from, unsigned int to)
{
	const struct state *state = top->source.state;
	struct top_flow *flow;

	for (flow = top->flows; flow != top->flows + top->flow_count; flow++)
		if (flow->from_host == from && flow->to_host == to)
			return flow;
	flow = array_push(top->flows, top->flow_count);
	flow->from_host = from;
	flow->to_host = to;
	copy_name(flow->from, state_host_name(state, from));
	copy_name(flow->to, to == NO_HOST ? "(datagrams)" : state_host_name(state, to));
	flow->is_cut =
		to != NO_HOST && load_relaxed(&state->hosts[from].unreachable) & HOST_BIT(to);
	return flow;
}

static int compare_flows(const void *a, const void *b)
{
	const struct top_flow *first = a, *second = b;

	if (first->sent != second->sent)
		return first->sent < second->sent ? 1 : -1;
	return first->from_host != second->from_host ? first->from_host - second->from_host
						     : first->to_host - second->to_host;
}

void top_update_cluster(struct top *top)
{
	const struct state *state = top->source.state;

	free(top->flows);
	top->flows = NULL;
	top->flow_count = 0;
	top->is_cluster = state && state_is_cluster(state);
	for (size_t i = 0; top->is_cluster && i < top->busiest_count; i++) {
		const struct top_qp *qp = &top->busiest[i];
		int peer = peer_host(state, qp->row);
		struct top_flow *flow;

		if (peer < 0 || qp->row->in_error)
			continue;
		flow = find_flow(top, qp->row->host, peer);
		flow->qps++;
		flow->sent += qp->sent;
	}
	if (top->flow_count)
		qsort(top->flows, top->flow_count, sizeof(*top->flows), compare_flows);
}

static void end_bar(size_t left_out)
{
	if (left_out)
		screen_print(STYLE_BAR, "  and %zu more", left_out);
	screen_pad(STYLE_BAR, screen_columns());
	screen_next_line();
}

static void draw_device(const struct reading *reading, const struct top_port *port)
{
	static const char *const conditions[] = {
		[PORT_UNKNOWN] = "", [PORT_ACTIVE] = "ACTIVE", [PORT_INACTIVE] = "DOWN"
	};

	screen_print(STYLE_NAME, "%-20s ", reading->name);
	screen_print(reading->condition == PORT_ACTIVE ? STYLE_GOOD : STYLE_BAD, "%-6s",
		     reading->is_off ? "OFF" : conditions[reading->condition]);
	screen_print(STYLE_PLAIN, " %12s %12s  ",
		     format_rate(8 * port->rates[MEMBER_TX_BYTES], "bit/s").text,
		     format_rate(8 * port->rates[MEMBER_RX_BYTES], "bit/s").text);
	screen_sparkline(STYLE_SENT, port->sent, port->points);
	screen_next_line();
}

static double traffic_of(const struct top_port *port)
{
	return port->rates[MEMBER_TX_BYTES] + port->rates[MEMBER_RX_BYTES];
}

/* How many devices are busier, or as busy and listed earlier. */
static size_t rank_of(const struct top *top, size_t index)
{
	double own = traffic_of(&top->ports[index]);
	size_t rank = 0;

	for (size_t i = 0; i < top->report.count; i++)
		rank += traffic_of(&top->ports[i]) > own ||
			(traffic_of(&top->ports[i]) == own && i < index);
	return rank;
}

static void draw_devices(const struct top *top, size_t lines)
{
	screen_print(STYLE_BAR, "%-20s %-6s %12s %12s", "DEVICE", "STATE", "TX", "RX");
	end_bar(top->report.count - min_u64(top->report.count, lines));
	for (size_t i = 0; i < top->report.count; i++)
		if (rank_of(top, i) < lines)
			draw_device(&top->report.readings[i], &top->ports[i]);
}

static void draw_flows(const struct top *top, size_t lines)
{
	screen_next_line();
	screen_print(STYLE_BAR, "%-13s %-13s %12s %5s", "FROM", "TO", "TX", "QPS");
	end_bar(top->flow_count - min_u64(top->flow_count, lines));
	for (size_t i = 0; i < top->flow_count && i < lines; i++) {
		const struct top_flow *flow = &top->flows[i];

		screen_print(STYLE_PLAIN, "%-13s %-13s %12s %5u", flow->from, flow->to,
			     format_rate(8 * flow->sent, "bit/s").text, flow->qps);
		if (flow->is_cut)
			screen_print(STYLE_BAD, "  partitioned");
		screen_next_line();
	}
}

void top_draw_cluster(const struct top *top, bool with_devices)
{
	int third = screen_lines_left() / 3 - SECTION_OVERHEAD;
	size_t lines = third < 1 ? 1 : third;

	if (with_devices)
		draw_devices(top, lines);
	draw_flows(top, lines);
}
