/* Who gets which datagram, and in what form. */
#include "client.h"

static struct client asker, first, second;

static void ask(uint8 method, uint64 tid)
{
	post(&asker, compose(&asker, TEST_CLASS, method, tid));
}

static void open_all(int flags)
{
	open_client(&asker, TEST_CLASS, GSI_REGISTER_NONE);
	open_client(&first, TEST_CLASS, flags);
	open_client(&second, TEST_CLASS, flags);
}

static void close_all(void)
{
	close_client(&asker), close_client(&first), close_client(&second);
}

static void headers_are_in_host_order_and_a_response_has_its_low_tid_byte_zeroed(void)
{
	open_all(GSI_REGISTER_RESPONDER);
	first.react = echo;
	IBT_DGRM_ELEMENT *request = compose(&asker, TEST_CLASS, MMTHD_GET, 0x1122334455667788);
	MAD_SET_ATTRIB_MOD(GsiDgrmGetSendMad(request), 0x01020304);
	request->ServiceLevel = 3;
	post(&asker, request);
	AWAIT(asker.received == 1);
	CHECK_EQ(asker.mad.common.TransactionID, 0x1122334455667700);
	CHECK(asker.mad.common.AttributeID == 1 && asker.mad.common.AttributeModifier == 0x01020304);
	CHECK(first.header.RemoteLID == asker.port.BaseLID && first.header.PortGuid == asker.port.PortGuid);
	CHECK(first.header.RemoteQP == 1 && first.header.RemoteQKey == QP1_WELL_KNOWN_Q_KEY);
	CHECK(first.header.TotalRecvSize == 296 && first.header.Element.RecvByteCount == 296);
	CHECK(first.header.ServiceLevel == 3 && !first.header.GlobalRoute && second.received == 0);
	close_all();
}

static void a_get_that_nobody_finds_is_refused_unless_one_rejects_it(void)
{
	open_all(GSI_REGISTER_RESPONDER);
	first.verdict = second.verdict = FNOT_FOUND;
	ask(MMTHD_GET, 0x100);
	AWAIT(asker.received == 1);
	CHECK_EQ(asker.mad.common.u.NS.Status.AsReg16, MAD_STATUS_UNSUPPORTED_CLASS_VER);
	first.verdict = FREJECT;
	ask(MMTHD_GET, 0x200);
	settle();
	CHECK(asker.received == 1 && first.received == 2 && second.received == 2);
	close_all();
}

static void traps_and_reports_go_to_every_processor_until_one_keeps_them(void)
{
	open_all(GSI_REGISTER_TRAP_PROCESSOR | GSI_REGISTER_REPORT_PROCESSOR);
	ask(MMTHD_TRAP, 0x100);
	ask(MMTHD_REPORT, 0x200);
	AWAIT(first.received == 2 && second.received == 2);
	first.verdict = FPENDING;
	ask(MMTHD_TRAP, 0x300);
	settle();
	CHECK(first.received == 3 && second.received == 2 && asker.received == 0);
	close_all();
	/* A kept datagram outlives every registration. */
	CHECK_EQ(GsiDgrmGetRecvMad(first.received_list)->common.mr.AsReg8, MMTHD_TRAP);
	CHECK_EQ(iba_gsi_dgrm_pool_put(first.received_list), FSUCCESS);
	CHECK_EQ(iba_gsi_dgrm_pool_put(first.received_list), FINVALID_PARAMETER);
}

static FSTATUS scribble(struct client *client, IBT_DGRM_ELEMENT *list)
{
	GsiDgrmGetRecvMad(list)->Data[5] = 99;
	return client->verdict;
}

static void any_result_but_pending_frees_the_datagram(void)
{
	open_all(GSI_REGISTER_RESPONDER);
	first.react = scribble;
	first.verdict = FSUCCESS, second.verdict = FERROR;
	ask(MMTHD_SET, 0x100);
	settle();
	CHECK(second.received == 1 && second.mad.Data[5] == 99 && asker.received == 0);
	CHECK_EQ(iba_gsi_dgrm_pool_put(second.received_list), FINVALID_PARAMETER);
	close_all();
}

static FSTATUS put_at_once(struct client *client, IBT_DGRM_ELEMENT *list)
{
	CHECK_EQ(iba_gsi_dgrm_pool_put(list), FSUCCESS);
	return client->verdict;
}

static void a_datagram_may_be_put_before_its_callback_returns(void)
{
	open_all(GSI_REGISTER_RESPONDER);
	first.react = second.react = put_at_once;
	first.verdict = FREJECT, second.verdict = FPENDING;
	ask(MMTHD_SET, 0x100);
	ask(MMTHD_SET, 0x200);
	AWAIT(second.received == 2);
	close_all();
}

static FSTATUS leave(struct client *client, IBT_DGRM_ELEMENT *list)
{
	CHECK_EQ(iba_gsi_deregister_class(client->service), FSUCCESS);
	CHECK_EQ(GsiDgrmGetRecvMad(list)->common.MgmtClass, TEST_CLASS);
	return FNOT_FOUND;
}

static void a_client_can_deregister_inside_its_callback(void)
{
	open_all(GSI_REGISTER_RESPONDER);
	first.react = leave;
	ask(MMTHD_SET, 0x100);
	ask(MMTHD_SET, 0x200);
	AWAIT(second.received == 2);
	CHECK(first.received == 1 && iba_gsi_destroy_dgrm_pool(first.pool) == FSUCCESS);
	close_client(&asker), close_client(&second);
}

static atomic_int is_inside;

static FSTATUS linger(struct client *client, IBT_DGRM_ELEMENT *list)
{
	IB_HANDLE pool;
	uint32 size = 256;

	(void)list;
	is_inside = 1;
	/* The handle goes stale as soon as the other thread begins to deregister. */
	while (iba_gsi_create_dgrm_pool(client->service, 1, 1, &size, 0, &pool) == FSUCCESS)
		iba_gsi_destroy_dgrm_pool(pool), usleep(200);
	usleep(20000);
	is_inside = 0;
	return FNOT_FOUND;
}

static void deregistration_waits_for_a_running_callback_and_none_follows(void)
{
	open_all(GSI_REGISTER_RESPONDER);
	first.react = linger;
	ask(MMTHD_SET, 0x100);
	ask(MMTHD_SET, 0x200);
	AWAIT(is_inside);
	close_client(&first);
	CHECK(!is_inside);
	AWAIT(second.received == 2);
	CHECK_EQ(first.received, 1);
	close_client(&asker), close_client(&second);
}

static void a_late_response_does_not_reach_a_stranger(void)
{
	open_all(GSI_REGISTER_RESPONDER);
	first.verdict = FPENDING;
	ask(MMTHD_GET, 0x100);
	AWAIT(first.received == 1);
	close_client(&asker);
	open_client(&asker, TEST_CLASS, GSI_REGISTER_NONE);
	echo(&first, first.received_list);
	settle();
	CHECK_EQ(asker.received, 0);
	CHECK_EQ(iba_gsi_dgrm_pool_put(first.received_list), FSUCCESS);
	close_all();
}

static void the_256th_registration_fails(void)
{
	IB_HANDLE services[256] = { NULL };

	for (int i = 0; i < 256; i++)
		CHECK_EQ(iba_gsi_register_class(4, 1, 0, FALSE, NULL, NULL, record_received, &services[i]),
			 i < 255 ? FSUCCESS : FINSUFFICIENT_RESOURCES);
	CHECK(!services[255]);
	for (int i = 0; i < 255; i++)
		CHECK_EQ(iba_gsi_deregister_class(services[i]), FSUCCESS);
}

static void a_vendor_class_is_served_under_its_oui(void)
{
	IB_HANDLE service;

	open_client(&asker, 0x40, GSI_REGISTER_NONE);
	memset(&first, 0, sizeof first);
	CHECK_EQ(iba_gsi_register_vendor_class(0x40, 1, 0xabcdef, GSI_REGISTER_RESPONDER, FALSE, &first,
					       NULL, record_received, &service), FSUCCESS);
	IBT_DGRM_ELEMENT *request = compose(&asker, 0x40, MMTHD_GET, 0x100);
	memcpy(&GsiDgrmGetSendMad(request)->Data[13], "\xab\xcd\xef", 3);
	post(&asker, request);
	AWAIT(first.received == 1);
	CHECK_EQ(iba_gsi_deregister_class(service), FSUCCESS);
	close_client(&asker);
}

int main(void)
{
	int descriptors = open_descriptors();

	RUN(headers_are_in_host_order_and_a_response_has_its_low_tid_byte_zeroed);
	RUN(a_get_that_nobody_finds_is_refused_unless_one_rejects_it);
	RUN(traps_and_reports_go_to_every_processor_until_one_keeps_them);
	RUN(any_result_but_pending_frees_the_datagram);
	RUN(a_datagram_may_be_put_before_its_callback_returns);
	RUN(a_client_can_deregister_inside_its_callback);
	RUN(deregistration_waits_for_a_running_callback_and_none_follows);
	RUN(a_late_response_does_not_reach_a_stranger);
	RUN(the_256th_registration_fails);
	RUN(a_vendor_class_is_served_under_its_oui);
	check_nothing_is_left(descriptors);
	return 0;
}
