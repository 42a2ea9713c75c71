/* A forked child is refused its parent's handles. */
#include "setup.h"

#include "fork.h"

static mdg_provider *provider;
static mdg_port *port;
static mdg_gsi *gsi;
static mdg_client *client;

static void open_all(void)
{
	mdg_gsi_options options = MDG_INIT(mdg_gsi_options);

	options.timeout_us = 60 * 1000 * 1000;
	OK(mdg_provider_new(&provider));
	OK(mdg_provider_open_port(provider, NULL, MDG_ANY_PORT, &port));
	OK(mdg_gsi_new(&port, 1, &options, &gsi));
	OK(mdg_client_new(gsi, NULL, &client));
}

static void use(void)
{
	mdg_counters counters = MDG_INIT(mdg_counters);
	mdg_port_info info = MDG_INIT(mdg_port_info);

	OK(mdg_counters_read(client, LID(2), 1, &counters));
	OK(mdg_port_query(port, &info));
}

static void use_inherited(void)
{
	mdg_counters counters = MDG_INIT(mdg_counters);
	mdg_port_info info = MDG_INIT(mdg_port_info);

	EXPECT(mdg_counters_read(client, LID(2), 1, &counters), MDG_ERROR_HANDLE);
	SAYS("of this process");
	EXPECT(mdg_port_query(port, &info), MDG_ERROR_HANDLE);
	EXPECT(mdg_client_release(client), MDG_ERROR_HANDLE);
	EXPECT(mdg_gsi_release(gsi), MDG_ERROR_HANDLE);
	EXPECT(mdg_port_release(port), MDG_ERROR_HANDLE);
	EXPECT(mdg_provider_release(provider), MDG_ERROR_HANDLE);
}

static void close_all(void)
{
	OK(mdg_client_release(client));
	OK(mdg_gsi_release(gsi));
	OK(mdg_port_release(port));
	OK(mdg_provider_release(provider));
}
