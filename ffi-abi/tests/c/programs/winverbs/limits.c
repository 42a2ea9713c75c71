/* The segments of a work request hold 2 GiB together. */
#include "../../../../../hw-tests/programs/winverbs-lab.h"

enum { GIB = 1 << 30 };

int main(void)
{
	static struct end end;
	char *memory = calloc(1, GIB + 1);
	IWVDatagramQueuePair *qp;
	IWVAddressHandle *handle;
	WV_MEMORY_KEYS keys;
	ULONG_PTR way;
	void *object;

	CHECK_EQ(WvGetObject(&IID_IWVProvider, &object), WV_SUCCESS);
	provider = object;
	open_end(&end, 0, 1);
	WV_QP_CREATE wanted = creation(&end, WvQpTypeUd);
	wanted.ReceiveSge = 2;
	OK(end.pd, CreateDatagramQueuePair, &wanted, &qp);
	OK(end.pd, CreateAddressHandle, &end.self, &handle, &way);
	OK(end.pd, RegisterMemory, memory, GIB + 1, ALL_ACCESS, NULL, &keys);

	WV_SGE halves[] = {{memory, GIB, keys.Lkey}, {memory, GIB + 1, keys.Lkey}};
	WV_SEND_DATAGRAM message = {2, way, halves, 2, 0, 0, activate(qp, 1, QKEY), htobe32(QKEY)};
	GIVES(WV_INVALID_PARAMETER, qp, PostReceive, 1, halves, 2);
	GIVES(WV_INVALID_PARAMETER, qp, SendMessage, &message);

	halves[1].Length = GIB;
	OK(qp, PostReceive, 1, halves, 2);
	OK(qp, Send, 3, way, SGE(&end, 0, 8), 0, message.DestinationQpn, htobe32(QKEY));
	COMPLETES(end.sent, 3, WvSend);
	COMPLETES(end.received, 1, WvReceive);
	/* It reaches the adapter, which has no datagram so long. */
	OK(qp, SendMessage, &message);
	FAILS(end.sent, WvWcLocalLengthError);
	return 0;
}
