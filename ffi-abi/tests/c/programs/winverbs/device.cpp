// Every slot of both vtables from C++.
#include <rdma/winverbs.h>

#include "check.h"

int main()
{
	IWVProvider *provider;
	IWVDevice *device;
	IWVOverlapped *base;
	NET64 guid;
	SIZE_T size = sizeof guid;

	CHECK_EQ(WvGetObject(IID_IWVProvider, (LPVOID *)&provider), WV_SUCCESS);
	CHECK(provider->GetFileHandle() != INVALID_HANDLE_VALUE);
	CHECK_EQ(provider->QueryDeviceList(&guid, &size), WV_SUCCESS);
	WV_DEVICE_ATTRIBUTES listed, opened;
	CHECK_EQ(provider->QueryDevice(guid, &listed), WV_SUCCESS);
	CHECK_EQ(provider->OpenDevice(guid, &device), WV_SUCCESS);

	SOCKADDR address = SOCKADDR();
	address.sa_family = AF_INET;
	WV_DEVICE_ADDRESS translated;
	auto connect = (IWVConnectEndpoint *)device;
	auto datagram = (IWVDatagramEndpoint *)device;
	auto queue = (IWVCompletionQueue *)device;
	auto domain = (IWVProtectionDomain *)device;
	CHECK_EQ(provider->TranslateAddress(&address, &translated), WV_INVALID_ADDRESS);
	CHECK_EQ(provider->CreateConnectEndpoint(&connect), WV_SUCCESS);
	CHECK_EQ(provider->CreateDatagramEndpoint(&datagram), WV_SUCCESS);
	CHECK(connect->Release() == 0 && datagram->Release() == 0);
	CHECK_EQ(device->CreateCompletionQueue(&size, &queue), WV_SUCCESS);
	CHECK_EQ(device->AllocateProtectionDomain(&domain), WV_SUCCESS);

	WV_QP_CREATE wanted = {queue, queue, NULL, NULL, 4, 1, 4, 1, 0, 0, 0, WvQpTypeUd, 0};
	WV_QP_ATTRIBUTES now;
	IWVDatagramQueuePair *pair;
	CHECK_EQ(domain->CreateDatagramQueuePair(&wanted, &pair), WV_SUCCESS);
	CHECK_EQ(static_cast<IWVQueuePair *>(pair)->Query(&now), WV_SUCCESS);
	CHECK(now.pPd == domain && now.QpState == WvQpStateReset);
	CHECK_EQ(pair->Send(0, 0, NULL, 0, 0, 0), WV_CONNECTION_INVALID);
	CHECK(pair->Release() == 0 && queue->Release() == 0 && domain->Release() == 0);
	CHECK_EQ(provider->Release(), 1);

	WV_PORT_ATTRIBUTES port;
	WV_GID gid;
	NET16 pkey;
	UINT16 pkey_index;
	DWORD gid_index, flags, bytes;
	CHECK_EQ(device->Query(&opened), WV_SUCCESS);
	CHECK(opened.NodeGuid == guid && opened.FwVersion == listed.FwVersion);
	CHECK(SUCCEEDED(device->QueryPort(1, &port)) && port.State == WvPortActive);
	CHECK(SUCCEEDED(device->QueryGid(1, 0, &gid)) && gid.Raw[1] == 0x80);
	CHECK(SUCCEEDED(device->FindGid(1, &gid, &gid_index)) && gid_index == 0);
	CHECK(SUCCEEDED(device->QueryPkey(1, 0, &pkey)) && pkey == 0xffff);
	CHECK(SUCCEEDED(device->FindPkey(1, pkey, &pkey_index)) && pkey_index == 0);

	OVERLAPPED request = OVERLAPPED();
	CHECK_EQ(device->QueryInterface(IID_IWVOverlapped, (LPVOID *)&base), WV_SUCCESS);
	CHECK_EQ(device->Notify(1, &request, &flags), WV_IO_PENDING);
	CHECK_EQ(base->CancelOverlappedRequests(), WV_SUCCESS);
	CHECK_EQ(base->GetOverlappedResult(&request, &bytes, TRUE), WV_CANCELLED);
	CHECK_EQ(base->AddRef(), 3);
	CHECK_EQ(base->Release(), 2);
	CHECK_EQ(base->Release(), 1);

	// The last release ends what is pending.
	CHECK_EQ(device->Notify(1, &request, &flags), WV_IO_PENDING);
	CHECK_EQ(device->Release(), 0);
	CHECK_EQ((HRESULT)request.Internal, WV_CANCELLED);
}
