/* A dispatcher on a fabric whose local node has an M_Key. */
#include "native/setup.h"

static mdg_result discover(mdg_port *port, const mdg_access *access)
{
	mdg_topology *topology = NULL;
	mdg_client *client;
	mdg_gsi *gsi;
	mdg_result result = mdg_gsi_new_with_access(&port, 1, NULL, access, &gsi);

	if (result)
		return result;
	OK(mdg_client_new(gsi, NULL, &client));
	OK(mdg_gsi_release(gsi));
	result = mdg_topology_discover(client, NULL, NULL, &topology);
	mdg_topology_free(topology);
	mdg_client_release(client);
	return result;
}

int main(void)
{
	mdg_simulator *simulator = start_fabric(MDG_SIMULATOR_VIRTUAL_TIME);
	const mdg_access none = MDG_INIT(mdg_access);
	mdg_access access = none;
	mdg_provider *provider;
	mdg_port *port;

	CONTROL(simulator, "set-key", "1", "m", "77");
	OK(mdg_provider_new_simulated(simulator, NULL, &provider));
	OK(mdg_provider_open_port(provider, NULL, MDG_ANY_PORT, &port));

	EXPECT(discover(port, NULL), MDG_ERROR_TIMEOUT);
	SAYS("M_Key");
	access.m_key = 77;
	OK(discover(port, &access));

	access = none;
	access.flags = MDG_ACCESS_VIA_SA;
	OK(discover(port, &access));
	access.pkey = 0x10;
	EXPECT(discover(port, &access), MDG_ERROR_UNUSABLE);
	SAYS("partition 0x0010");

	access = none;
	access.sl = 1;
	EXPECT(discover(port, &access), MDG_ERROR_INVALID);
	access = none;
	access.key_dir = "/";
	EXPECT(discover(port, &access), MDG_ERROR_INVALID);
	SAYS("guid2mkey");

	OK(mdg_port_release(port));
	OK(mdg_provider_release(provider));
	OK(mdg_simulator_release(simulator));
	return 0;
}
