/* The provider and the device from C. */
#include <endian.h>
#include <madrigal.h>
#include <poll.h>
#include <unistd.h>
#include <rdma/winverbs.h>

#include "check.h"

#define CALL(object, method, ...) (object)->lpVtbl->method(object, ##__VA_ARGS__)

static void control(const char *verb, size_t count)
{
	const char *words[] = {verb, "1", "1"};
	mdg_simulator *fabric;

	CHECK_EQ(mdg_simulator_attach(NULL, &fabric), MDG_OK);
	CHECK_EQ(mdg_simulator_control(fabric, words, count, NULL, NULL), MDG_OK);
	mdg_simulator_release(fabric);
}

static NET64 only_whole_guids_are_listed(IWVProvider *provider)
{
	NET64 guids[2] = {0, 0};
	SIZE_T bytes = 0;

	CHECK_EQ(CALL(provider, QueryDeviceList, NULL, &bytes), WV_SUCCESS);
	CHECK_EQ(bytes, 8);
	CHECK_EQ(CALL(provider, QueryDeviceList, NULL, &bytes), WV_INVALID_PARAMETER_1);
	CHECK_EQ(CALL(provider, QueryDeviceList, guids, NULL), WV_INVALID_PARAMETER_2);
	bytes = 7;
	CHECK_EQ(CALL(provider, QueryDeviceList, guids, &bytes), WV_SUCCESS);
	CHECK(bytes == 8 && guids[0] == 0);
	bytes = sizeof guids;
	CHECK_EQ(CALL(provider, QueryDeviceList, guids, &bytes), WV_SUCCESS);
	CHECK(bytes == 8 && guids[0] != 0 && guids[1] == 0);
	return guids[0];
}

static void guids_are_in_network_order(IWVProvider *provider, NET64 guid)
{
	mdg_device_info info = MDG_INIT(mdg_device_info);
	WV_DEVICE_ATTRIBUTES attributes;
	mdg_provider *native;
	unsigned major, minor, sub_minor;

	CHECK_EQ(mdg_provider_new(&native), MDG_OK);
	CHECK_EQ(mdg_provider_query_device(native, be64toh(guid), &info), MDG_OK);
	mdg_provider_release(native);
	CHECK_EQ(CALL(provider, QueryDevice, guid, &attributes), WV_SUCCESS);
	CHECK(attributes.NodeGuid == guid && attributes.VendorPartId == info.device_id);
	CHECK_EQ(be64toh(attributes.SystemImageGuid), info.system_image_guid);
	CHECK_EQ(sscanf(info.firmware, "%u.%u.%u", &major, &minor, &sub_minor), 3);
	CHECK_EQ(attributes.FwVersion, (UINT64)major << 32 | minor << 16 | sub_minor);
	CHECK(attributes.MaxPkeys == 128 && attributes.DeviceType == WvDeviceInfiniband);
	CHECK_EQ(attributes.PhysPortCount, info.port_count);
	CHECK_EQ(CALL(provider, QueryDevice, guid, NULL), WV_INVALID_PARAMETER_2);
	CHECK_EQ(CALL(provider, QueryDevice, ~guid, &attributes), WV_INVALID_ADDRESS);
}

static void a_failed_open_leaves_nothing(IWVProvider *provider, NET64 guid)
{
	IWVDevice *device = (IWVDevice *)provider;

	CHECK_EQ(CALL(provider, OpenDevice, ~guid, &device), WV_INVALID_ADDRESS);
	CHECK(!device);
	CHECK_EQ(CALL(provider, OpenDevice, guid, NULL), WV_INVALID_PARAMETER_2);
	CHECK_EQ(CALL(provider, AddRef), 2);
	CHECK_EQ(CALL(provider, Release), 1);
}

static void a_device_has_its_bases(IWVDevice *device)
{
	const IID *own[] = {&IID_IUnknown, &IID_IWVOverlapped, &IID_IWVDevice};
	void *object;

	for (int i = 0; i < 3; i++) {
		CHECK_EQ(CALL(device, QueryInterface, own[i], &object), WV_SUCCESS);
		CHECK(object == device);
		CHECK_EQ(CALL((IUnknown *)object, Release), 1);
	}
	CHECK_EQ(CALL(device, QueryInterface, &IID_IWVProvider, &object), E_NOINTERFACE);
	CHECK(!object);
	CHECK_EQ(CALL(device, QueryInterface, &IID_IUnknown, NULL), WV_INVALID_PARAMETER_2);
	CHECK_EQ(CALL(device, QueryInterface, NULL, &object), WV_INVALID_PARAMETER_1);
}

static void ports_and_tables_have_bounds(IWVDevice *device)
{
	WV_PORT_ATTRIBUTES port;
	WV_GID gid, unused = {{0xfe, 0x80}};
	DWORD gid_index = 9;
	UINT16 index = 9;
	NET16 pkey;

	CHECK_EQ(CALL(device, QueryPort, 1, &port), WV_SUCCESS);
	CHECK(port.State == WvPortActive && be16toh(port.Lid) == 1 && port.PhysicalState == 5);
	CHECK(port.ActiveMtu == 4096 && port.MaxMtu == 4096 && port.ActiveWidth == 2);
	CHECK_EQ(CALL(device, QueryGid, 1, 0, &gid), WV_SUCCESS);
	CHECK_EQ(CALL(device, QueryPkey, 1, 0, &pkey), WV_SUCCESS);
	CHECK(gid.Raw[0] == 0xfe && pkey == 0xffff);
	for (int bad = 0; bad <= 200; bad += 200) {
		CHECK_EQ(CALL(device, QueryPort, bad, &port), WV_INVALID_PARAMETER_1);
		CHECK_EQ(CALL(device, QueryGid, bad, 0, &gid), WV_INVALID_PARAMETER_1);
		CHECK_EQ(CALL(device, FindGid, bad, &gid, &gid_index), WV_INVALID_PARAMETER_1);
		CHECK_EQ(CALL(device, QueryPkey, bad, 0, &pkey), WV_INVALID_PARAMETER_1);
		CHECK_EQ(CALL(device, FindPkey, bad, pkey, &index), WV_INVALID_PARAMETER_1);
	}
	CHECK_EQ(CALL(device, QueryGid, 1, port.GidTableLength, &gid), WV_INVALID_PARAMETER_2);
	CHECK_EQ(CALL(device, QueryPkey, 1, port.PkeyTableLength, &pkey), WV_INVALID_PARAMETER_2);
	CHECK_EQ(CALL(device, QueryPkey, 1, 0, NULL), WV_INVALID_PARAMETER_3);
	CHECK_EQ(CALL(device, FindPkey, 1, htobe16(0x7fff), &index), WV_INVALID_ADDRESS);
	CHECK_EQ(CALL(device, FindGid, 1, &unused, &gid_index), WV_INVALID_ADDRESS);
	unused.Raw[15] = 0x77;
	CHECK_EQ(CALL(device, FindGid, 1, &unused, &gid_index), WV_INVALID_ADDRESS);
	CHECK(index == 9 && gid_index == 9);
	CHECK_EQ(CALL(device, FindGid, 1, &gid, &gid_index), WV_SUCCESS);
	CHECK_EQ(CALL(device, FindPkey, 1, pkey, &index), WV_SUCCESS);
	CHECK(index == 0 && gid_index == 0);
}

static void notify_completes_once(IWVDevice *device, int completions)
{
	struct pollfd done = {.fd = completions, .events = POLLIN};
	OVERLAPPED request = {0};
	DWORD flags = 0, bytes;
	UINT64 count;

	CHECK_EQ(CALL(device, Notify, 0, &request, &flags), WV_INVALID_PARAMETER_1);
	CHECK_EQ(CALL(device, Notify, 1, &request, NULL), WV_INVALID_PARAMETER_3);
	CHECK_EQ(CALL(device, Notify, 1, &request, &flags), WV_IO_PENDING);
	CHECK_EQ(CALL(device, Notify, 1, &request, &flags), WV_INVALID_PARAMETER_2);
	CHECK_EQ(poll(&done, 1, 250), 0);
	CHECK_EQ(CALL(device, GetOverlappedResult, &request, &bytes, FALSE), WV_IO_PENDING);
	control("link-down", 3);
	CHECK_EQ(poll(&done, 1, -1), 1);
	CHECK(read(completions, &count, sizeof count) == sizeof count && count == 1);
	CHECK_EQ(CALL(device, GetOverlappedResult, &request, &bytes, FALSE), WV_SUCCESS);
	CHECK(flags & WV_EVENT_STATE && bytes == sizeof flags);

	/* A change between two requests is told to the second, and only to it. */
	flags = 0;
	control("link-up", 3);
	CHECK_EQ(CALL(device, Notify, 1, NULL, &flags), WV_SUCCESS);
	CHECK(flags & WV_EVENT_STATE);
	flags = 0;
	CHECK_EQ(CALL(device, Notify, 1, &request, &flags), WV_IO_PENDING);
	CHECK_EQ(CALL(device, CancelOverlappedRequests), WV_SUCCESS);
	CHECK_EQ(CALL(device, GetOverlappedResult, &request, &bytes, TRUE), WV_CANCELLED);
	CHECK_EQ(flags, 0);

	CHECK_EQ(CALL(device, Notify, 1, &request, &flags), WV_IO_PENDING);
	control("remove", 2);
	CHECK_EQ(CALL(device, GetOverlappedResult, &request, &bytes, TRUE), WV_SUCCESS);
	CHECK_EQ(flags, WV_EVENT_ERROR);
}

int main(void)
{
	WV_DEVICE_ATTRIBUTES attributes;
	IWVProvider *provider;
	IWVDevice *device;
	void *object = &object;

	CHECK_EQ(WvGetObject(&IID_IWVDevice, &object), E_NOINTERFACE);
	CHECK(!object);
	CHECK_EQ(WvGetObject(&IID_IWVProvider, NULL), WV_INVALID_PARAMETER_2);
	CHECK_EQ(WvGetObject(&IID_IWVProvider, &object), WV_SUCCESS);
	provider = object;
	NET64 guid = only_whole_guids_are_listed(provider);
	guids_are_in_network_order(provider, guid);
	a_failed_open_leaves_nothing(provider, guid);

	CHECK_EQ(CALL(provider, OpenDevice, guid, &device), WV_SUCCESS);
	CHECK_EQ(device->lpVtbl->Query((IWVDevice *)provider, &attributes), WV_INVALID_HANDLE);
	int completions = (intptr_t)CALL(provider, GetFileHandle);
	/* The reference that is left is the device's. */
	CHECK_EQ(CALL(provider, Release), 1);
	a_device_has_its_bases(device);
	ports_and_tables_have_bounds(device);
	notify_completes_once(device, completions);
	CHECK_EQ(CALL(device, Query, &attributes), WV_DEVICE_REMOVED);
	CHECK_EQ(CALL(device, Release), 0);
	CHECK(close(completions) == -1);
	return 0;
}
