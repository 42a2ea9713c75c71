/* Discovery, inventory and counters of a fabric with faults, and a saved copy of it. */
#include <sys/stat.h>

#include "native/setup.h"

struct tally {
	uint32_t good, failed;
	uint64_t symbol_errors;
};

static void count_node(void *context, const mdg_inventory_row *row)
{
	struct tally *tally = context;

	CHECK_EQ(row->node->index, tally->good + tally->failed);
	if (row->node->lid == 9) {
		CHECK(row->result == MDG_ERROR_TIMEOUT && *row->error && !*row->serial);
		tally->failed++;
	} else {
		CHECK(row->result == MDG_OK && *row->serial && strchr(row->firmware, '.'));
		tally->good++;
	}
}

static void count_port(void *context, const mdg_counters_row *row)
{
	struct tally *tally = context;

	CHECK_EQ(row->result != MDG_OK, row->port->lid == 9);
	if (row->counters) {
		tally->symbol_errors += row->counters->values[MDG_SYMBOL_ERROR_COUNTER];
		tally->good++;
	} else {
		tally->failed++;
	}
}

static void count_problem(void *context, const mdg_problem *problem)
{
	CHECK(problem->port > 0 && problem->node_guid && *problem->error);
	++*(int *)context;
}

static void keep_text(void *context, const char *text)
{
	snprintf(context, 1000, "%s", text);
}

static void walk(mdg_topology *topology, uint32_t nodes)
{
	mdg_node host = MDG_INIT(mdg_node), leaf = MDG_INIT(mdg_node);
	mdg_node_port up = MDG_INIT(mdg_node_port), down = MDG_INIT(mdg_node_port);

	OK(mdg_topology_find(topology, "host00007 HCA-1", &host));
	OK(mdg_topology_port(topology, host.index, 1, &up));
	OK(mdg_topology_node(topology, up.peer_node, &leaf));
	OK(mdg_topology_port(topology, leaf.index, up.peer_number, &down));
	CHECK(host.lid == 7 && up.lid == 7 && up.lanes == 4 && up.peer_number == 7);
	CHECK(leaf.node_type == MDG_NODE_SWITCH && !strcmp(leaf.description, "leaf001"));
	CHECK(down.peer_node == host.index && down.node_guid == leaf.guid);
	EXPECT(mdg_topology_node(topology, nodes, &leaf), MDG_ERROR_NOT_FOUND);
	EXPECT(mdg_topology_port(topology, host.index, 200, &up), MDG_ERROR_NOT_FOUND);
	EXPECT(mdg_topology_find(topology, "nobody", &leaf), MDG_ERROR_NOT_FOUND);
}

static void with_a_silent_host(const char *file, uint32_t all_nodes)
{
	mdg_simulator_options options = MDG_INIT(mdg_simulator_options);
	mdg_topology *topology;
	mdg_simulator *copy;
	uint32_t nodes, links;
	char printed[1000];
	int problems = 0;

	options.flags = MDG_SIMULATOR_VIRTUAL_TIME;
	EXPECT(mdg_simulator_new("absent.topo", &options, &copy), MDG_ERROR_TOPOLOGY);
	SAYS("absent.topo");
	OK(mdg_simulator_new(file, &options, &copy));
	mdg_client *client = open_client(copy);
	CONTROL(copy, "silence", "9");
	OK(mdg_topology_discover(client, count_problem, &problems, &topology));
	OK(mdg_topology_count(topology, &nodes, &links));
	CHECK(problems == 1 && nodes == all_nodes - 1);
	OK(mdg_simulator_control(copy, (const char *[]){"stats"}, 1, keep_text, printed));
	CHECK(strstr(printed, "silenced=") && !strstr(printed, "silenced=0"));
	EXPECT(mdg_simulator_control(copy, (const char *[]){"dance"}, 1, NULL, NULL),
	       MDG_ERROR_INVALID);
	OK(mdg_topology_free(topology));
	OK(mdg_client_release(client));
	OK(mdg_simulator_release(copy));
}

int main(void)
{
	mdg_simulator *fabric = start_fabric(MDG_SIMULATOR_VIRTUAL_TIME);
	mdg_client *client = open_client(fabric);
	struct tally inventory = {0};
	mdg_topology *topology;
	uint32_t nodes, links;

	CONTROL(fabric, "silence-services", "9");
	CONTROL(fabric, "set-counter", "leaf001", "3", "SymbolErrorCounter", "77");
	OK(mdg_topology_discover(client, NULL, NULL, &topology));
	OK(mdg_topology_count(topology, &nodes, &links));
	CHECK(nodes > HOSTS && links >= HOSTS);
	walk(topology, nodes);
	OK(mdg_sweep_inventory(client, topology, count_node, &inventory));
	CHECK(inventory.good == nodes - 1 && inventory.failed == 1);
	for (int sweep = 0; sweep < 2; sweep++) {
		struct tally ports = {0};

		OK(mdg_sweep_counters(client, topology, count_port, &ports));
		CHECK(ports.good == 2 * links - 1 && ports.failed == 1 && ports.symbol_errors == 77);
	}
	EXPECT(mdg_topology_write(topology, "absent/saved.topo"), MDG_ERROR_SYSTEM);
	OK(mdg_topology_write(topology, "saved.topo"));
	CHECK(!chmod("saved.topo", 0444));
	EXPECT(mdg_topology_write(topology, "saved.topo"), MDG_ERROR_SYSTEM);
	OK(mdg_topology_free(topology));
	OK(mdg_client_release(client));
	OK(mdg_simulator_release(fabric));
	with_a_silent_host("saved.topo", nodes);
	CHECK(!remove("saved.topo"));
	return 0;
}
