/* Prints the first port's ExtActiveSpeed and LinkEncoding. */
#include <rdma/winverbs.h>

#include "check.h"

_Static_assert(offsetof(WV_PORT_ATTRIBUTES, Transport) == 46 && sizeof(WV_PORT_ATTRIBUTES) == 52, "");
_Static_assert(_Generic((WV_COMPLETION){0}.Status, WV_WC_STATUS: 1, default: 0) && WvWcError == 13, "");

int main(void)
{
	IWVProvider *provider;
	IWVDevice *device;
	WV_PORT_ATTRIBUTES port;
	NET64 guid;
	SIZE_T size = sizeof guid;

	memset(&port, 0xff, sizeof port);
	CHECK_EQ(WvGetObject(&IID_IWVProvider, (LPVOID *)&provider), WV_SUCCESS);
	CHECK_EQ(provider->lpVtbl->QueryDeviceList(provider, &guid, &size), WV_SUCCESS);
	CHECK_EQ(provider->lpVtbl->OpenDevice(provider, guid, &device), WV_SUCCESS);
	CHECK_EQ(device->lpVtbl->QueryPort(device, 1, &port), WV_SUCCESS);
	CHECK_EQ(port.Transport, WvPortTransportIb);
	printf("%d %d", port.ExtActiveSpeed, port.LinkEncoding);
	device->lpVtbl->Release(device);
	provider->lpVtbl->Release(provider);
	return 0;
}
