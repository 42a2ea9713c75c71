#include <madrigal.h>
#include <stdio.h>

static void print(void *out, const mdg_inventory_row *row)
{
	fprintf(out, "%u\t%s\t%s\n", row->node->lid, row->node->description,
		row->result == MDG_OK ? row->serial : row->error);
}

int main(void)
{
	mdg_provider *provider = NULL;
	mdg_port *port = NULL;
	mdg_gsi *gsi = NULL;
	mdg_client *client = NULL;
	mdg_topology *topology = NULL;

	int failed = mdg_provider_new(&provider) ||
		     mdg_provider_open_port(provider, NULL, MDG_ANY_PORT, &port) ||
		     mdg_gsi_new(&port, 1, NULL, &gsi) ||
		     mdg_client_new(gsi, NULL, &client) ||
		     mdg_topology_discover(client, NULL, NULL, &topology) ||
		     mdg_sweep_inventory(client, topology, print, stdout);
	if (failed)
		fprintf(stderr, "%s\n", mdg_last_error());

	mdg_topology_free(topology);
	mdg_client_release(client);
	mdg_gsi_release(gsi);
	mdg_port_release(port);
	mdg_provider_release(provider);
	return failed;
}
