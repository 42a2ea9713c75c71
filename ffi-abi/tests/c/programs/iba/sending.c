/* Posted lists, and a connection manager's needs, on an adapter with two ports. */
#include "client.h"

static struct client sender, listener;

static void open_both(uint8 class)
{
	open_with(&sender, class, GSI_REGISTER_NONE, FALSE, record_sent, 4096);
	open_client(&listener, class, GSI_REGISTER_RESPONDER);
}

static IBT_DGRM_ELEMENT *message(uint8 class, uint8 method, uint32 bytes)
{
	IBT_DGRM_ELEMENT *element = compose(&sender, class, method, 0x1234);

	element->Element.pBufferList->ByteCount = bytes;
	return element;
}

static void close_both(IBT_DGRM_ELEMENT *list)
{
	CHECK_EQ(iba_gsi_dgrm_pool_put(list), FSUCCESS);
	close_client(&sender), close_client(&listener);
}

static void a_partly_failed_list_gives_success_and_exactly_one_callback(void)
{
	IBT_DGRM_ELEMENT *list[4];

	open_both(TEST_CLASS);
	for (int i = 0; i < 4; i++) {
		list[i] = message(TEST_CLASS, MMTHD_SET, 256);
		if (i > 0)
			list[i - 1]->Element.pNextElement = &list[i]->Element;
	}
	list[0]->RemoteLID = 0;
	list[3]->PortGuid = 99;
	post(&sender, list[0]);
	settle();
	CHECK(sender.sent == 1 && sender.sent_list == list[0] && listener.received == 2);
	FSTATUS statuses[] = { FINVALID_PARAMETER, FSUCCESS, FSUCCESS, FNOT_FOUND };
	for (int i = 0; i < 4; i++) {
		CHECK_EQ(list[i]->Element.Status, statuses[i]);
		CHECK_EQ(GsiDgrmGetSendMad(list[i])->common.TransactionID, 0x1234);
		CHECK(NEXT(list[i]) == (i < 3 ? list[i + 1] : NULL) && !list[i]->OnSendQ);
	}
	close_both(list[0]);
}

static void refused(IBT_DGRM_ELEMENT *element, FSTATUS why)
{
	CHECK_EQ(iba_gsi_post_send(sender.service, element), FINVALID_STATE);
	CHECK_EQ(element->Element.Status, why);
}

static void a_failed_post_leaves_the_list_as_it_was_and_no_callback_follows(void)
{
	open_both(TEST_CLASS);
	IBT_DGRM_ELEMENT *element = message(TEST_CLASS, MMTHD_GET, 256);
	MAD before = *GsiDgrmGetSendMad(element);
	element->PortGuid = 0;
	refused(element, FNOT_FOUND);
	CHECK(strstr(iba_gsi_last_error(), "GUID"));
	settle();
	CHECK(sender.sent == 0 && !memcmp(&before, GsiDgrmGetSendMad(element), sizeof before));
	close_both(element);
}

static void impossible_buffers_are_refused(void)
{
	open_both(TEST_CLASS);
	IBT_DGRM_ELEMENT *element = message(TEST_CLASS, MMTHD_GET, 23);
	IBT_BUFFER *buffer = element->Element.pBufferList, good = *buffer;
	refused(element, FINVALID_PARAMETER);
	buffer->ByteCount = UINT32_MAX;
	refused(element, FINVALID_PARAMETER);
	buffer->ByteCount = sizeof(MAD) + 1;
	refused(element, FOVERRUN);
	*buffer = (IBT_BUFFER){ buffer, good.pData, 24 };
	refused(element, FINVALID_PARAMETER);
	*buffer = (IBT_BUFFER){ NULL, NULL, 256 };
	refused(element, FINVALID_PARAMETER);
	element->Element.pBufferList = NULL;
	refused(element, FINVALID_PARAMETER);
	close_both(element);
}

static void a_short_send_is_padded_and_buffers_are_gathered(void)
{
	IBT_BUFFER tail = { NULL, "tail", 4 };

	open_both(TEST_CLASS);
	IBT_DGRM_ELEMENT *element = message(TEST_CLASS, MMTHD_SET, 24);
	memset(GsiDgrmGetSendMad(element)->Data, 0xff, 232);
	element->Element.pBufferList->pNextBuffer = &tail;
	post(&sender, element);
	AWAIT(listener.received == 1 && sender.sent == 1);
	CHECK(!memcmp(listener.mad.Data, "tail\0\0", 6) && listener.mad.Data[231] == 0);
	close_both(element);
}

static FSTATUS post_and_leave(struct client *client, IBT_DGRM_ELEMENT *list)
{
	IBT_DGRM_ELEMENT *element = message(TEST_CLASS, MMTHD_SEND, 256);

	(void)list;
	client->react = NULL;
	/* No other callback can run while this one does. */
	post(&sender, element);
	CHECK(element->OnSendQ && iba_gsi_dgrm_pool_put(element) == FINVALID_PARAMETER);
	CHECK_EQ(iba_gsi_deregister_class(sender.service), FSUCCESS);
	CHECK(sender.sent == 1 && sender.sent_list == element && element->Element.Status == FCANCELED);
	return FCOMPLETED;
}

static void deregistration_gives_back_what_is_still_posted(void)
{
	open_both(TEST_CLASS);
	listener.react = post_and_leave;
	post(&listener, compose(&listener, TEST_CLASS, MMTHD_SEND, 0));
	settle();
	CHECK_EQ(sender.sent, 1);
	CHECK(!iba_gsi_dgrm_pool_put(sender.sent_list) && !iba_gsi_destroy_dgrm_pool(sender.pool));
	close_client(&listener);
}

static void a_global_route_between_the_two_ports_survives_reposting(void)
{
	GSI_PORT ports[3];
	uint32 count = 3;

	open_both(MCLASS_COMM_MGT);
	CHECK(iba_gsi_query_ports(sender.service, ports, &count) == FSUCCESS && count == 2);
	IBT_DGRM_ELEMENT *element = message(MCLASS_COMM_MGT, MMTHD_SEND, sizeof(MAD));
	for (int from = 0, to = 1; from < 2; from++, to--) {
		element->PortGuid = ports[from].PortGuid;
		element->RemoteLID = ports[to].BaseLID;
		element->GlobalRoute = TRUE;
		element->GRHInfo = (IB_GLOBAL_ROUTE_INFO){ .FlowLabel = 0x12345, .HopLimit = 9, .TrafficClass = 7 };
		element->GRHInfo.DestGID.Type.Global.SubnetPrefix = DEFAULT_SUBNET_PREFIX;
		element->GRHInfo.DestGID.Type.Global.InterfaceID = ports[to].PortGuid;
		post(&sender, element);
		AWAIT(listener.received == from + 1 && sender.sent == from + 1);

		const IB_GLOBAL_ROUTE_INFO *route = &listener.header.GRHInfo;
		CHECK(listener.header.PortGuid == ports[to].PortGuid && listener.header.GlobalRoute);
		CHECK(route->DestGID.AsReg64s.L == ports[from].PortGuid && route->FlowLabel == 0x12345);
		CHECK(route->DestGID.AsReg64s.H == DEFAULT_SUBNET_PREFIX && route->TrafficClass == 7);
		CHECK(listener.grh.u1.s.IPVer == 6 && listener.grh.u1.s.FlowLabel == 0x12345);
		CHECK(listener.grh.u1.s.TClass == 7 && listener.grh.SGID.AsReg64s.L == ports[from].PortGuid);
		CHECK_EQ(listener.grh.DGID.AsReg64s.L, ports[to].PortGuid);
	}
	close_both(element);
}

/* How many of the two ports show IsCommunicationManagementSupported in their PortInfo. */
static int ports_with_cm(struct client *prober)
{
	int count = 0;

	for (uint32 port = 1; port <= 2; port++) {
		IBT_DGRM_ELEMENT *smp = compose(prober, MCLASS_SM_LID_ROUTED, MMTHD_GET, 0x100);
		int before = prober->received;
		MAD_SET_ATTRIB_ID(GsiDgrmGetSendMad(smp), 0x15);
		MAD_SET_ATTRIB_MOD(GsiDgrmGetSendMad(smp), port);
		post(prober, smp);
		AWAIT(prober->received > before);
		count += prober->mad.Data[40 + 21] & 1;
	}
	return count;
}

static void the_cm_bit_is_on_every_port_while_a_responder_lives(void)
{
	struct client prober, managers[2];

	open_client(&prober, MCLASS_PERF, GSI_REGISTER_NONE);
	CHECK_EQ(ports_with_cm(&prober), 0);
	open_client(&managers[0], MCLASS_COMM_MGT, GSI_REGISTER_RESPONDER);
	open_client(&managers[1], MCLASS_COMM_MGT, GSI_REGISTER_RESPONDER);
	close_client(&managers[0]);
	CHECK_EQ(ports_with_cm(&prober), 2);
	close_client(&managers[1]);
	CHECK_EQ(ports_with_cm(&prober), 0);
	close_client(&prober);
}

int main(void)
{
	int descriptors = open_descriptors();

	RUN(a_partly_failed_list_gives_success_and_exactly_one_callback);
	RUN(a_failed_post_leaves_the_list_as_it_was_and_no_callback_follows);
	RUN(impossible_buffers_are_refused);
	RUN(a_short_send_is_padded_and_buffers_are_gathered);
	RUN(deregistration_gives_back_what_is_still_posted);
	RUN(a_global_route_between_the_two_ports_survives_reposting);
	RUN(the_cm_bit_is_on_every_port_while_a_responder_lives);
	check_nothing_is_left(descriptors);
	return 0;
}
