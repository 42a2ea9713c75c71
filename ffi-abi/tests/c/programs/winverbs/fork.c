/* A forked child is refused its parent's objects, and ends none of its requests. */
#include <winverbs.h>

#include "fork.h"

#define CALL(object, method, ...) (object)->lpVtbl->method(object, ##__VA_ARGS__)

static IWVProvider *provider;
static IWVDevice *device;
static OVERLAPPED request;
static DWORD events;

static void open_all(void)
{
	NET64 guid;
	SIZE_T bytes = sizeof guid;
	void *object;

	CHECK_EQ(WvGetObject(&IID_IWVProvider, &object), WV_SUCCESS);
	provider = object;
	CHECK_EQ(CALL(provider, QueryDeviceList, &guid, &bytes), WV_SUCCESS);
	CHECK_EQ(CALL(provider, OpenDevice, guid, &device), WV_SUCCESS);
	CHECK_EQ(CALL(device, Notify, 1, &request, &events), WV_IO_PENDING);
}

static void use(void)
{
	NET16 pkey;
	DWORD bytes;

	CHECK_EQ(CALL(device, QueryPkey, 1, 0, &pkey), WV_SUCCESS);
	CHECK_EQ(CALL(device, GetOverlappedResult, &request, &bytes, FALSE), WV_IO_PENDING);
}

static void use_inherited(void)
{
	NET16 pkey;

	CHECK_EQ(CALL(device, QueryPkey, 1, 0, &pkey), WV_INVALID_HANDLE);
	CHECK_EQ(CALL(device, CancelOverlappedRequests), WV_INVALID_HANDLE);
	CHECK_EQ(CALL(device, AddRef), 0);
	close_all();
}

static void close_all(void)
{
	CHECK_EQ(CALL(device, Release), 0);
	CHECK_EQ(CALL(provider, Release), 0);
}
