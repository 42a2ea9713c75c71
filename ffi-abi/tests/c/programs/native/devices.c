/* Providers, devices and ports, their handles, and structs of other sizes. */
#include "native/setup.h"

static void note_device(void *context, const mdg_device_row *row)
{
	CHECK_EQ(row->result, MDG_OK);
	CHECK(!strcmp(row->name, "sim0") && !*row->error);
	*(mdg_device_info *)context = *row->info;
}

static void outputs_of_other_sizes(mdg_device *device, uint64_t guid)
{
	struct {
		mdg_device_info info;
		uint64_t newer;
	} longer;
	size_t old_size = offsetof(mdg_device_info, system_image_guid);
	uint32_t *shorter = malloc(old_size);

	*shorter = old_size;
	OK(mdg_device_query(device, (mdg_device_info *)shorter));
	CHECK_EQ(*shorter, old_size);
	CHECK(!memcmp(shorter + 2, &guid, sizeof guid));
	free(shorter);

	memset(&longer, 0xff, sizeof longer);
	EXPECT(mdg_device_query(device, &longer.info), MDG_ERROR_STRUCT);
	longer.info.size = 0;
	EXPECT(mdg_device_query(device, &longer.info), MDG_ERROR_STRUCT);
	longer.info.size = 12;
	EXPECT(mdg_device_query(device, &longer.info), MDG_ERROR_STRUCT);
	CHECK_EQ(longer.info.node_guid, UINT64_MAX);
	longer.info.size = sizeof longer;
	OK(mdg_device_query(device, &longer.info));
	CHECK(longer.info.node_guid == guid && longer.newer == 0);

	mdg_device_info *longest = malloc(4104);
	longest->size = 4104;
	EXPECT(mdg_device_query(device, longest), MDG_ERROR_STRUCT);
	longest->size = 4096;
	OK(mdg_device_query(device, longest));
	free(longest);
}

static void inputs_of_other_sizes(mdg_port *port)
{
	struct {
		mdg_gsi_options options;
		uint32_t newer;
	} longer = {.options.size = sizeof longer};
	uint32_t *shorter = malloc(8);
	mdg_gsi *gsi;
	int descriptor;

	shorter[0] = 8;
	shorter[1] = MDG_GSI_MANUAL_CALLBACKS;
	OK(mdg_gsi_new(&port, 1, (mdg_gsi_options *)shorter, &gsi));
	OK(mdg_gsi_descriptor(gsi, &descriptor));
	OK(mdg_gsi_release(gsi));
	shorter[1] = 0x8000;
	EXPECT(mdg_gsi_new(&port, 1, (mdg_gsi_options *)shorter, &gsi), MDG_ERROR_STRUCT);
	free(shorter);

	OK(mdg_gsi_new(&port, 1, &longer.options, &gsi));
	EXPECT(mdg_gsi_descriptor(gsi, &descriptor), MDG_ERROR_STATE);
	OK(mdg_gsi_release(gsi));
	longer.newer = 1;
	EXPECT(mdg_gsi_new(&port, 1, &longer.options, &gsi), MDG_ERROR_STRUCT);
	SAYS("newer than this library");
	EXPECT(mdg_gsi_new(&port, 0, NULL, &gsi), MDG_ERROR_INVALID);
	EXPECT(mdg_gsi_new(&port, SIZE_MAX, NULL, &gsi), MDG_ERROR_INVALID);
}

static void port_queries(mdg_port *port, uint64_t node_guid)
{
	mdg_port_info info = MDG_INIT(mdg_port_info);
	mdg_simulator *shared;
	uint16_t pkey = 7;
	mdg_gid gid;

	OK(mdg_port_query(port, &info));
	CHECK(info.lid == 1 && info.number == 1 && info.node_guid == node_guid);
	CHECK(info.state == MDG_PORT_ACTIVE && info.lanes == 4 && info.speed != MDG_SPEED_UNKNOWN);
	OK(mdg_port_gid(port, 0, &gid));
	CHECK_EQ(big_endian(gid.bytes + 8, 8), info.guid);
	EXPECT(mdg_port_pkey(port, 60000, &pkey), MDG_ERROR_NOT_FOUND);
	CHECK_EQ(pkey, 7);
	OK(mdg_port_pkey(port, 0, &pkey));
	CHECK_EQ(pkey, 0xffff);

	OK(mdg_simulator_attach(NULL, &shared));
	CONTROL(shared, "link-down", "1", "1");
	OK(mdg_port_query(port, &info));
	CHECK_EQ(info.state, MDG_PORT_DOWN);
	CONTROL(shared, "remove", "1");
	EXPECT(mdg_port_query(port, &info), MDG_ERROR_REMOVED);
	OK(mdg_simulator_release(shared));
}

int main(void)
{
	mdg_device_info listed = {0}, queried = MDG_INIT(mdg_device_info);
	mdg_device *device = NULL;
	mdg_provider *provider;
	mdg_port *port;

	CHECK(!*mdg_last_error() && strchr(mdg_version(), '.'));
	CHECK(!strcmp(mdg_result_name(MDG_ERROR_TIMEOUT), "MDG_ERROR_TIMEOUT"));
	CHECK(!strcmp(mdg_result_name(9999), "unknown"));

	EXPECT(mdg_provider_new(NULL), MDG_ERROR_POINTER);
	SAYS("`provider`");
	OK(mdg_provider_new(&provider));
	OK(mdg_provider_list_devices(provider, note_device, &listed));
	CHECK(listed.node_type == MDG_NODE_CA && !strcmp(listed.driver, "sim"));
	CHECK(!strcmp(listed.description, "host00001 HCA-1"));
	OK(mdg_provider_query_device(provider, listed.node_guid, &queried));
	CHECK(!memcmp(&listed, &queried, sizeof listed));
	EXPECT(mdg_provider_open_device(provider, 42, &device), MDG_ERROR_NOT_FOUND);
	SAYS("sim0");
	CHECK(!device);
	EXPECT(mdg_provider_open_port(provider, "sim0", 256, &port), MDG_ERROR_INVALID);
	OK(mdg_provider_open_device(provider, listed.node_guid, &device));

	EXPECT(mdg_device_release((mdg_device *)provider), MDG_ERROR_HANDLE);
	OK(mdg_provider_retain(provider));
	OK(mdg_provider_release(provider));
	OK(mdg_provider_release(provider));
	EXPECT(mdg_provider_release(provider), MDG_ERROR_HANDLE);
	EXPECT(mdg_provider_retain(NULL), MDG_ERROR_HANDLE);
	OK(mdg_provider_release(NULL));

	/* The device outlives its provider, and the port its device. */
	outputs_of_other_sizes(device, listed.node_guid);
	EXPECT(mdg_device_open_port(device, 9, &port), MDG_ERROR_NOT_FOUND);
	OK(mdg_device_open_port(device, 1, &port));
	OK(mdg_device_release(device));
	inputs_of_other_sizes(port);
	port_queries(port, listed.node_guid);
	OK(mdg_port_release(port));
	return 0;
}
