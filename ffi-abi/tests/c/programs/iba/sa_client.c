/* An SA client with SAR: it prints the LID and description of every node. */
#include <iba/ib_gsi.h>

#include "cases.h"

#define DESCRIPTION_AT 44

static atomic_int is_answered;

static void print_records(const SA_MAD *mad, uint32 length)
{
	SA_HDR header = mad->SaHdr;

	BSWAP_SA_HDR(&header);
	uint32 stride = header.AttributeOffset * 8;
	CHECK(mad->common.u.NS.Status.AsReg16 == MAD_STATUS_SUCCESS && stride && length % stride == 0);
	for (const uint8 *record = (const uint8 *)mad + IBA_SUBN_ADM_HDRSIZE; length; length -= stride, record += stride)
		printf("%d %.64s\n", record[0] << 8 | record[1], record + DESCRIPTION_AT);
}

static FSTATUS on_receive(void *context, IBT_DGRM_ELEMENT *list)
{
	SA_MAD *mad = (SA_MAD *)GsiDgrmGetRecvMad(list);
	uint8 *whole = NULL;

	(void)context;
	CHECK(mad->common.mr.AsReg8 == SUBN_ADM_GETTABLE_RESP && mad->common.TransactionID >> 8 == 77);
	if (list->TotalRecvSize > sizeof(IB_GRH) + IB_MAD_BLOCK_SIZE) {
		uint32 size = iba_gsi_coalesce_dgrm2(list, &whole, sizeof(SA_HDR), IBA_MEM_FLAG_SHORT_DURATION);
		CHECK(size && whole);
		print_records((SA_MAD *)(whole + sizeof(IB_GRH)), size - sizeof(IB_GRH) - IBA_SUBN_ADM_HDRSIZE);
		MemoryDeallocate(whole);
	} else {
		print_records(mad, mad->RmppHdr.u2.PayloadLen - sizeof(SA_HDR));
	}
	is_answered = 1;
	return FCOMPLETED;
}

static void on_sent(void *context, IBT_DGRM_ELEMENT *list)
{
	CHECK(list->Element.pContext == context);
	CHECK_EQ(iba_gsi_dgrm_pool_put(list), FSUCCESS);
}

/* With a LID as its argument, it asks for that node alone. */
int main(int argc, char **argv)
{
	uint32 size = sizeof(MAD), one = 1;
	IBT_DGRM_ELEMENT *query;
	IB_HANDLE service, pool;
	GSI_PORT port;

	if (iba_gsi_register_class(MCLASS_SUBN_ADM, IB_SUBN_ADM_CLASS_VERSION, GSI_REGISTER_REPORT_PROCESSOR,
				   TRUE, &port, on_sent, on_receive, &service) != FSUCCESS) {
		fprintf(stderr, "%s\n", iba_gsi_last_error());
		return 1;
	}
	CHECK_EQ(iba_gsi_query_ports(service, &port, &one), FSUCCESS);
	CHECK_EQ(iba_gsi_create_dgrm_pool(service, 4, 1, &size, sizeof(void *), &pool), FSUCCESS);
	CHECK_EQ(iba_gsi_dgrm_pool_get(pool, &one, &query), FSUCCESS);

	query->Element.pContext = &port;
	query->PortGuid = port.PortGuid;
	query->RemoteLID = port.SMLID;
	query->ServiceLevel = port.SMSL;
	query->RemoteQP = 1;
	query->RemoteQKey = QP1_WELL_KNOWN_Q_KEY;
	query->StaticRate = IB_STATIC_RATE_GSI;
	SA_MAD *mad = (SA_MAD *)GsiDgrmGetSendMad(query);
	MemoryClear(mad, sizeof *mad);
	MAD_SET_VERSION_INFO(mad, IB_BASE_VERSION, MCLASS_SUBN_ADM, IB_SUBN_ADM_CLASS_VERSION);
	MAD_SET_METHOD_TYPE(mad, SUBN_ADM_GETTABLE);
	MAD_SET_ATTRIB_ID(mad, SA_ATTRIB_NODE_RECORD);
	MAD_SET_TRANSACTION_ID(mad, 77 << 8);
	if (argc > 1) {
		mad->SaHdr.ComponentMask = 1;
		mad->Data[1] = atoi(argv[1]);
	}
	BSWAP_SA_HDR(&mad->SaHdr);
	CHECK_EQ(iba_gsi_post_send(service, query), FSUCCESS);

	AWAIT(is_answered);
	CHECK_EQ(iba_gsi_deregister_class(service), FSUCCESS);
	CHECK_EQ(iba_gsi_dgrm_pool_count(pool), 4);
	return iba_gsi_destroy_dgrm_pool(pool);
}
