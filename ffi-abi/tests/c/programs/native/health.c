/* Snapshots, their facts, verdicts on them, and a monitor. */
#include <math.h>
#include <pthread.h>

#include "native/setup.h"

struct seen {
	int count, port;
	char kind[64], json[1000];
};

static void keep(void *context, const mdg_finding *finding)
{
	struct seen *seen = context;

	if (seen->count++)
		return;
	seen->port = finding->port;
	snprintf(seen->kind, sizeof seen->kind, "%s %s", finding->severity, finding->kind);
	snprintf(seen->json, sizeof seen->json, "%s", finding->json);
	CHECK(strstr(finding->text, finding->kind) && finding->node_guid);
}

static void count_gap(void *context, const mdg_problem *gap)
{
	CHECK(gap->node_guid && *gap->error);
	++*(int *)context;
}

static int32_t note_stage(void *context, uint32_t stage, size_t done, size_t total)
{
	CHECK(stage == MDG_STAGE_DISCOVERY ? total == 0 : done <= total);
	*(int *)context |= 1 << stage;
	return 0;
}

static int32_t cancel(void *context, uint32_t stage, size_t done, size_t total)
{
	(void)context, (void)total;
	return stage == MDG_STAGE_LINKS && done == 2;
}

static mdg_fact fact_of(mdg_snapshot *snapshot, const char *node_name, int port, const char *name)
{
	mdg_node node = MDG_INIT(mdg_node);
	mdg_fact fact = MDG_INIT(mdg_fact);
	mdg_topology *topology;

	OK(mdg_snapshot_topology(snapshot, &topology));
	OK(mdg_topology_find(topology, node_name, &node));
	OK(mdg_topology_free(topology));
	OK(mdg_snapshot_fact(snapshot, node.index, port, name, &fact));
	return fact;
}

static void facts(mdg_snapshot *snapshot)
{
	mdg_fact fact = fact_of(snapshot, "leaf001", 3, "SymbolErrorCounter");
	mdg_snapshot *plan;
	uint32_t names = 0;

	CHECK(fact.state == MDG_FACT_KNOWN && fact.count == 77 && fact.number == 77);
	CHECK(!strcmp(fact.text, "77"));
	CHECK_EQ(fact_of(snapshot, "leaf001", 4, "PortInactiveDiscards").count, 2);
	CHECK_EQ(fact_of(snapshot, "leaf001", 3, "PortInactiveDiscards").state, MDG_FACT_UNKNOWN);
	fact = fact_of(snapshot, "leaf001", MDG_ANY_PORT, "firmware");
	CHECK(!strcmp(fact.text, "7.8.9") && isnan(fact.number));
	fact = fact_of(snapshot, "9", 1, "PortXmitData");
	CHECK(fact.state == MDG_FACT_UNKNOWN && !strcmp(fact.text, "no answer"));
	CHECK_EQ(fact_of(snapshot, "leaf001", 3, "nonsense").state, MDG_FACT_UNKNOWN);
	EXPECT(mdg_snapshot_fact(snapshot, 1000, 1, "state", &fact), MDG_ERROR_NOT_FOUND);
	EXPECT(mdg_snapshot_fact(snapshot, 0, 257, "state", &fact), MDG_ERROR_NOT_FOUND);
	EXPECT(mdg_snapshot_fact(snapshot, 0, 1, NULL, &fact), MDG_ERROR_POINTER);

	OK(mdg_snapshot_load("fat-tree:36", &plan));
	for (; mdg_fact_name(names); names++)
		CHECK_EQ(fact_of(plan, "leaf001", 3, mdg_fact_name(names)).state, MDG_FACT_NOT_OFFERED);
	CHECK(names >= 38);
	OK(mdg_snapshot_free(plan));
}

static void verdicts(mdg_snapshot *before, mdg_snapshot *after)
{
	mdg_verdict verdict = MDG_INIT(mdg_verdict);
	struct seen found = {0}, changed = {0};

	OK(mdg_snapshot_check(before, NULL, NULL, NULL, NULL, &verdict));
	CHECK(verdict.clean && verdict.complete && verdict.count == 0);
	OK(mdg_snapshot_check(after, NULL, "silent, mixed_firmware", keep, &found, &verdict));
	CHECK(!verdict.clean && !verdict.complete && verdict.count == 1 && found.count == 1);
	CHECK(!strcmp(found.kind, "error errors") && found.port == 3);
	CHECK(strstr(found.json, "\"found\":77"));
	OK(mdg_snapshot_check(after, "errors=77", "silent,mixed_firmware", NULL, NULL, &verdict));
	CHECK(verdict.count == 0 && !verdict.clean);
	EXPECT(mdg_snapshot_check(after, "errors", NULL, NULL, NULL, &verdict), MDG_ERROR_INVALID);
	EXPECT(mdg_snapshot_check(after, NULL, "node_new", NULL, NULL, &verdict), MDG_ERROR_INVALID);
	SAYS("degraded");

	OK(mdg_snapshot_diff(before, before, NULL, NULL, NULL, &verdict));
	CHECK(verdict.clean);
	OK(mdg_snapshot_diff(before, after, "node_silent,firmware_changed", keep, &changed, &verdict));
	CHECK(verdict.count == 1 && !strcmp(changed.kind, "warning errors_grown"));
}

static void snapshots(void)
{
	mdg_simulator *fabric = start_fabric(MDG_SIMULATOR_VIRTUAL_TIME);
	mdg_client *client = open_client(fabric);
	mdg_snapshot *before, *after, *loaded, *cut;
	int stages = 0, gaps = 0;

	CONTROL(fabric, "set-fact", "leaf001", "4", "PortXmitDiscards", "2");
	CONTROL(fabric, "set-fact", "leaf001", "4", "PortInactiveDiscards", "2");
	OK(mdg_snapshot_take(client, cancel, NULL, &cut));
	OK(mdg_snapshot_gaps(cut, count_gap, &gaps));
	CHECK(gaps > HOSTS && strstr(fact_of(cut, "36", 1, "PortXmitData").text, "cut short"));
	OK(mdg_snapshot_take(client, note_stage, &stages, &before));
	CHECK_EQ(stages, 7);

	CONTROL(fabric, "silence-services", "9");
	CONTROL(fabric, "set-fact", "leaf001", "3", "SymbolErrorCounter", "77");
	CONTROL(fabric, "set-fact", "leaf001", "0", "firmware", "7.8.9");
	OK(mdg_snapshot_take(client, NULL, NULL, &after));
	EXPECT(mdg_snapshot_save(after, "absent/after.json"), MDG_ERROR_SYSTEM);
	OK(mdg_snapshot_save(after, "after.json.gz"));
	EXPECT(mdg_snapshot_load("absent.json", &loaded), MDG_ERROR_TOPOLOGY);
	OK(mdg_snapshot_load("after.json.gz", &loaded));
	facts(after);
	facts(loaded);
	verdicts(before, loaded);

	OK(mdg_snapshot_free(cut) | mdg_snapshot_free(before));
	OK(mdg_snapshot_free(after) | mdg_snapshot_free(loaded));
	EXPECT(mdg_snapshot_save(after, "stale.json"), MDG_ERROR_HANDLE);
	OK(mdg_client_release(client));
	OK(mdg_simulator_release(fabric));
}

static void *wait_for_ever(void *monitor)
{
	mdg_result result;
	uint32_t samples;

	while ((result = mdg_monitor_next(monitor, &samples)) == MDG_OK)
		;
	CHECK(result == MDG_ERROR_CANCELLED || result == MDG_ERROR_HANDLE);
	return NULL;
}

static void monitors(void)
{
	mdg_simulator *fabric = start_fabric(0);
	mdg_gsi *gsi = open_gsi(fabric, NULL, 0);
	mdg_sample sample = MDG_INIT(mdg_sample);
	mdg_fact fact = MDG_INIT(mdg_fact);
	uint32_t samples, index = 0;
	mdg_provider *provider;
	mdg_monitor *monitor;
	pthread_t waiter;

	OK(mdg_provider_new_simulated(fabric, NULL, &provider));
	OK(mdg_monitor_new(provider, gsi, 20, &monitor));
	EXPECT(mdg_monitor_sample(monitor, 0, &sample), MDG_ERROR_NOT_FOUND);
	OK(mdg_monitor_next(monitor, &samples));
	CHECK(samples >= 2 * HOSTS);
	do
		OK(mdg_monitor_sample(monitor, index++, &sample));
	while (sample.lid != 7);
	index--;
	CHECK(sample.link == 1 && sample.port == 1 && !strcmp(sample.description, "host00007 HCA-1"));
	CHECK(isnan(sample.transmit_bytes_per_second));

	do {
		OK(mdg_monitor_next(monitor, &samples));
		OK(mdg_monitor_fact(monitor, index, "SymbolErrorCounter", &fact));
	} while (fact.state != MDG_FACT_KNOWN);
	CONTROL(fabric, "set-fact", "7", "1", "SymbolErrorCounter", "5");
	while (fact.count != 5) {
		OK(mdg_monitor_next(monitor, &samples));
		OK(mdg_monitor_fact(monitor, index, "SymbolErrorCounter", &fact));
	}
	OK(mdg_monitor_sample(monitor, index, &sample));
	CHECK_EQ(sample.new_errors, 5);
	OK(mdg_monitor_fact(monitor, index, "serial", &fact));
	CHECK_EQ(fact.state, MDG_FACT_UNKNOWN);

	CONTROL(fabric, "remove", "1");
	EXPECT(mdg_monitor_next(monitor, &samples), MDG_ERROR_UNUSABLE);
	OK(mdg_monitor_free(monitor));
	CONTROL(fabric, "restore", "1");

	OK(mdg_monitor_new(provider, NULL, 3600 * 1000, &monitor));
	OK(mdg_monitor_next(monitor, &samples));
	CHECK(!pthread_create(&waiter, NULL, wait_for_ever, monitor));
	OK(mdg_monitor_free(monitor));
	CHECK(!pthread_join(waiter, NULL));
	OK(mdg_provider_release(provider));
	OK(mdg_gsi_release(gsi));
	OK(mdg_simulator_release(fabric));
}

int main(void)
{
	snapshots();
	monitors();
	return 0;
}
