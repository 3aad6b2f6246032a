/* Everything but long addresses and causes fits in 80 columns. */
#include "cli/top_draw.h"
#include "base/clock.h"
#include "cli/top_cluster.h"
#include "cli/top_screen.h"
#include "report/format.h"

#define SECTION_OVERHEAD 2 /* an empty line and the bar */
#define FAILURE_LINES 2
#define COMMAND_COLUMN 54
#define ALARM_NAME_COLUMN 10
#define ALARM_VALUE_COLUMN 42

static struct short_text bit_rate(double bytes)
{
	return format_rate(8 * bytes, "bit/s");
}

static void end_bar(void)
{
	screen_pad(STYLE_BAR, screen_columns());
	screen_next_line();
}

static void draw_title(const struct top *top)
{
	screen_print(STYLE_BAR, " uroce top   every %g s", (double)top->interval / SECOND);
	if (!top->source.sysfs)
		screen_print(STYLE_BAR, "   QPs: %s", format_count(top->busiest_count).text);
	screen_pad(STYLE_BAR, screen_columns() - (int)strlen(" q quits "));
	screen_print(STYLE_BAR, " q quits");
	end_bar();
}

static void draw_direction(const struct top_port *port, bool sent)
{
	enum style style = sent ? STYLE_SENT : STYLE_RECEIVED;
	double bytes = port->rates[sent ? MEMBER_TX_BYTES : MEMBER_RX_BYTES];
	double packets = port->rates[sent ? MEMBER_TX_PKTS : MEMBER_RX_PKTS];

	screen_print(style, "  %s", sent ? "tx" : "rx");
	screen_print(STYLE_PLAIN, " %12s %12s  ", port->counts_bytes ? bit_rate(bytes).text : "-",
		     format_rate(packets, "pkt/s").text);
	screen_sparkline(style, sent ? port->sent : port->received, port->points);
	screen_next_line();
}

static void draw_member(const struct member_reading *member, const double rates[MEMBER_CELLS])
{
	screen_print(STYLE_PLAIN, "  %-15s ", member->name);
	screen_print(member->up ? STYLE_GOOD : STYLE_BAD, "%-4s", member->up ? "up" : "down");
	screen_print(STYLE_PLAIN, "  tx %12s  rx %12s", bit_rate(rates[MEMBER_TX_BYTES]).text,
		     bit_rate(rates[MEMBER_RX_BYTES]).text);
	screen_next_line();
}

static void draw_port(const struct reading *reading, const struct top_port *port)
{
	screen_print(STYLE_NAME, "%s", reading->name);
	if (reading->condition == PORT_ACTIVE)
		screen_print(STYLE_GOOD, "  ACTIVE");
	else if (reading->condition == PORT_INACTIVE)
		screen_print(STYLE_BAD, "  DOWN");
	if (reading->member_count)
		screen_print(STYLE_PLAIN, "  failovers: %s", format_count(reading->failovers).text);
	if (!reading->sample_count)
		screen_print(STYLE_PLAIN, "  no counters");
	screen_next_line();
	if (!reading->sample_count)
		return;
	draw_direction(port, true);
	draw_direction(port, false);
	for (unsigned int i = 0; i < reading->member_count; i++)
		draw_member(&reading->members[i], port->member_rates[i]);
}

static void draw_qp(const struct top_qp *qp)
{
	const struct qp_row *row = qp->row;

	screen_print(STYLE_PLAIN, "0x%-6x %-4s ", row->qpn, row->type);
	screen_print(qp->failed && row->in_error ? STYLE_BAD : STYLE_PLAIN, "%-5s", row->state);
	screen_print(STYLE_PLAIN, " %12s %12s %7d %s", bit_rate(qp->sent).text,
		     bit_rate(qp->received).text, row->pid, row->command);
	screen_pad(STYLE_PLAIN, COMMAND_COLUMN + COMMAND_SIZE);
	if (row->peer.text[0])
		screen_print(STYLE_PLAIN, "%s 0x%x", row->peer.text, row->peer_qpn);
	screen_next_line();
}

static void draw_qps(const struct top *top, size_t lines)
{
	screen_next_line();
	screen_print(STYLE_BAR, "%-8s %-4s %-5s %12s %12s %7s %-15s %s", "QP", "TYPE", "STATE",
		     "TX", "RX", "PID", "COMMAND", "PEER");
	end_bar();
	for (size_t i = 0; i < top->busiest_count && i < lines; i++)
		draw_qp(&top->busiest[i]);
}

static void draw_alarm(const struct top_alarm *alarm)
{
	enum style style = alarm->rate > 0 ? STYLE_BAD : STYLE_PLAIN;

	screen_print(STYLE_PLAIN, "%s ", alarm->reading->name);
	screen_pad(STYLE_PLAIN, ALARM_NAME_COLUMN);
	screen_print(style, "%s", alarm->sample->name);
	screen_pad(STYLE_PLAIN, ALARM_VALUE_COLUMN);
	screen_print(style, " %14s  ", format_count(alarm->sample->value).text);
	if (alarm->rate > 0)
		screen_print(style, "rising, %s", format_rate(alarm->rate, "/s").text);
	else if (alarm->rose_at)
		screen_print(style, "rose %s", format_age(alarm->rose_at).text);
	screen_next_line();
}

static void draw_errors(const struct top *top)
{
	const struct qp_error *failure = &top->failure;

	screen_next_line();
	screen_print(STYLE_BAR, "%-*s%-*s %14s", ALARM_NAME_COLUMN, "DEVICE",
		     ALARM_VALUE_COLUMN - ALARM_NAME_COLUMN, "ERRORS", "TOTAL");
	end_bar();
	if (failure->time) {
		screen_print(STYLE_BAD, "QP 0x%x of %s failed %s:", failure->qpn, failure->command,
			     format_age(failure->time).text);
		screen_next_line();
		screen_print(STYLE_PLAIN, "  %s", failure->cause);
		screen_next_line();
	} else if (!top->alarm_count) {
		screen_print(STYLE_GOOD, "no errors");
	}
	for (size_t i = 0; i < top->alarm_count; i++)
		draw_alarm(&top->alarms[i]);
}

/* The errors may claim half of the room; the QPs get whatever they leave. */
static size_t lines_for_qps(const struct top *top)
{
	int room = screen_lines_left() - 2 * SECTION_OVERHEAD;
	size_t errors = max_u64(top->alarm_count + (top->failure.time ? FAILURE_LINES : 0), 1);

	return room < 2 ? 0 : room - min_u64(errors, room / 2);
}

static void draw_reason(const struct reason *reason)
{
	screen_print(STYLE_NAME, "%.*s", reason->cause_length, reason->text);
	screen_next_line();
	screen_print(STYLE_PLAIN, "%s", reason_cure(reason));
}

void top_draw(const struct top *top)
{
	bool has_many_hosts = top->is_cluster && top->source.session.host == NO_HOST;

	screen_begin();
	draw_title(top);
	screen_next_line();
	for (size_t i = 0; !has_many_hosts && i < top->report.count; i++)
		draw_port(&top->report.readings[i], &top->ports[i]);
	if (top->is_cluster)
		top_draw_cluster(top, has_many_hosts);
	if (top->report.count && !top->source.sysfs && lines_for_qps(top))
		draw_qps(top, lines_for_qps(top));
	if (top->report.count)
		draw_errors(top);
	else
		draw_reason(&top->reason);
	screen_end();
}
