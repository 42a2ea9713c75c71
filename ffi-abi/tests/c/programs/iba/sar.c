/* RMPP in both directions, in the device management class: 192 bytes a segment. */
#include "client.h"

#define CLASS_HEADER 28
#define DATA_AT 64
#define RMPP(element) (&((MAD_RMPP *)GsiDgrmGetRecvMad(element))->RmppHdr)

static struct client asker, server;

static void open_both(uint8 class, boolean is_server_sar)
{
	open_with(&asker, class, GSI_REGISTER_NONE, TRUE, record_sent, 32768);
	open_with(&server, class, GSI_REGISTER_RESPONDER, is_server_sar, NULL, 32768);
	asker.verdict = server.verdict = FPENDING;
}

static void put(IBT_DGRM_ELEMENT *list)
{
	CHECK_EQ(iba_gsi_dgrm_pool_put(list), FSUCCESS);
}

static void fill(IBT_DGRM_ELEMENT *element, uint32 length, boolean is_active)
{
	uint8 *bytes = element->Element.pBufferList->pData;

	memset(bytes + 24, 0, 12);
	((MAD_RMPP *)bytes)->RmppHdr.RmppFlags.s.Active = is_active;
	for (uint32 i = 0; i < length; i++)
		bytes[DATA_AT + i] = i % 251;
	element->Element.pBufferList->ByteCount = DATA_AT + length;
}

static void check_message(IBT_DGRM_ELEMENT *list, uint32 length)
{
	uint32 segments = length ? (length + 191) / 192 : 1, number = 0;
	uint8 *whole = NULL;

	CHECK_EQ(list->TotalRecvSize, 296 * segments);
	CHECK_EQ(RMPP(list)->u2.PayloadLen, length + segments * CLASS_HEADER);
	for (IBT_DGRM_ELEMENT *segment = list; segment; segment = NEXT(segment)) {
		CHECK_EQ(RMPP(segment)->u1.SegmentNum, ++number);
		CHECK(RMPP(segment)->RmppFlags.s.Active && GsiDgrmGetRecvMadByteCount(segment) == 256);
		CHECK_EQ(RMPP(segment)->RmppFlags.s.FirstPkt, number == 1);
		CHECK_EQ(RMPP(segment)->RmppFlags.s.LastPkt, number == segments);
		CHECK_EQ(GsiDgrmGetRecvMad(segment)->common.TransactionID, GsiDgrmGetRecvMad(list)->common.TransactionID);
	}
	CHECK_EQ(number, segments);
	CHECK_EQ(iba_gsi_dgrm_len(list, CLASS_HEADER), 40 + DATA_AT + length);
	CHECK_EQ(iba_gsi_coalesce_dgrm2(list, &whole, CLASS_HEADER, IBA_MEM_FLAG_PREMPTABLE), 40 + DATA_AT + length);
	for (uint32 i = 0; i < length; i++)
		CHECK_EQ(whole[40 + DATA_AT + i], i % 251);
	MemoryDeallocate(whole);
}

static void oversized_requests_and_responses_are_segmented_and_reassembled(void)
{
	uint32 lengths[] = { 0, 1, 192, 193, 384, 1984, 20000 };

	open_both(MCLASS_DEV_MGT, TRUE);
	for (int i = 0; i < 7; i++) {
		IBT_DGRM_ELEMENT *request = compose(&asker, MCLASS_DEV_MGT, MMTHD_GET, (i + 1) << 8);
		fill(request, lengths[i], lengths[i] <= 192 || DATA_AT + lengths[i] == sizeof(MAD));
		post(&asker, request);
		AWAIT(server.received == i + 1 && asker.sent == i + 1);
		CHECK_EQ(request->Element.Status, FSUCCESS);
		check_message(server.received_list, lengths[i]);

		IBT_DGRM_ELEMENT *reply = reply_to(&server, server.received_list);
		fill(reply, lengths[6 - i], TRUE);
		post(&server, reply);
		AWAIT(asker.received == i + 1);
		check_message(asker.received_list, lengths[6 - i]);
		CHECK_EQ(asker.mad.common.TransactionID, (i + 1) << 8);
		put(request), put(server.received_list), put(asker.received_list);
	}
	close_client(&asker), close_client(&server);
}

static void a_lone_segment_made_by_hand_keeps_its_payload_length(void)
{
	open_both(MCLASS_DEV_MGT, TRUE);
	IBT_DGRM_ELEMENT *request = compose(&asker, MCLASS_DEV_MGT, MMTHD_SET, 0x100);
	fill(request, sizeof(MAD) - DATA_AT, TRUE);
	((MAD_RMPP *)GsiDgrmGetSendMad(request))->RmppHdr =
		(RMPP_HEADER){ RMPP_VERSION, RMPP_TYPE_DATA, { 7 }, 0, { 1 }, { CLASS_HEADER + 10 } };
	post(&asker, request);
	AWAIT(server.received == 1 && asker.sent == 1);
	check_message(server.received_list, 10);
	put(request), put(server.received_list);
	close_client(&asker), close_client(&server);
}

static void a_failed_coalesce_leaves_the_callers_buffer_alone(void)
{
	uint8 own[1024] = { 0 }, *buffer = own, *none = NULL;

	open_both(MCLASS_DEV_MGT, TRUE);
	IBT_DGRM_ELEMENT *request = compose(&asker, MCLASS_DEV_MGT, MMTHD_SET, 0x100);
	fill(request, 400, TRUE);
	post(&asker, request);
	AWAIT(server.received == 1 && asker.sent == 1);
	IBT_DGRM_ELEMENT *list = server.received_list, *second = NEXT(list);
	CHECK(!iba_gsi_dgrm_len(list, 45) && !iba_gsi_dgrm_len(list, UINT32_MAX) && !iba_gsi_dgrm_len(second, 0));
	list->Element.pNextElement = second->Element.pNextElement;
	CHECK(!iba_gsi_coalesce_dgrm(list, &buffer, CLASS_HEADER) && buffer == own && !own[40]);
	CHECK(!iba_gsi_coalesce_dgrm(list, &none, CLASS_HEADER) && !none);
	list->Element.pNextElement = &second->Element;
	CHECK(!iba_gsi_coalesce_dgrm(list, NULL, CLASS_HEADER));
	CHECK(iba_gsi_coalesce_dgrm(list, &buffer, CLASS_HEADER) == 504 && own[40] == IB_BASE_VERSION);
	put(request), put(list);
	close_client(&asker), close_client(&server);
}

/* Sends a plain MAD whose bytes 28 to 31 are 1, 2, 3, 4 in memory, and gives them as received. */
static uint32 first_rmpp_word(uint8 class, boolean is_server_sar, uint8 flags)
{
	uint8 *whole = NULL;

	open_both(class, is_server_sar);
	IBT_DGRM_ELEMENT *request = compose(&asker, class, MMTHD_SET, 0x100);
	request->Element.pBufferList->ByteCount = sizeof(MAD);
	memcpy(GsiDgrmGetSendMad(request)->Data, (uint8[]){ 1, 1, flags, 0, 1, 2, 3, 4 }, 8);
	MAD before = *GsiDgrmGetSendMad(request);
	post(&asker, request);
	AWAIT(server.received == 1 && asker.sent == 1);
	CHECK(!memcmp(&before, GsiDgrmGetSendMad(request), sizeof before));
	CHECK_EQ(iba_gsi_coalesce_dgrm(server.received_list, &whole, CLASS_HEADER), 296);
	uint32 word = ntoh32(((MAD_RMPP *)(whole + 40))->RmppHdr.u1.AsReg32);
	MemoryDeallocate(whole);
	put(request), put(server.received_list);
	close_client(&asker), close_client(&server);
	return word;
}

static void a_plain_mad_coalesces_to_296_bytes_and_only_sar_clients_see_host_order_words(void)
{
	CHECK_EQ(first_rmpp_word(MCLASS_DEV_MGT, TRUE, 0), 0x01020304);
	CHECK_EQ(first_rmpp_word(MCLASS_DEV_MGT, FALSE, 0), ntoh32(0x01020304));
}

static void sar_leaves_a_class_without_rmpp_alone(void)
{
	CHECK_EQ(first_rmpp_word(TEST_CLASS, TRUE, 3), 0x01020304);
	CHECK_EQ(first_rmpp_word(TEST_CLASS, FALSE, 3), 0x01020304);
}

static void stray_control_packets_are_neither_delivered_nor_answered(void)
{
	open_client(&asker, MCLASS_DEV_MGT, GSI_REGISTER_NONE);
	open_with(&server, MCLASS_DEV_MGT, GSI_REGISTER_RESPONDER, TRUE, NULL, 256);
	for (uint8 type = RMPP_TYPE_ACK; type <= RMPP_TYPE_ABORT; type++) {
		IBT_DGRM_ELEMENT *stray = compose(&asker, MCLASS_DEV_MGT, MMTHD_GET, 0x100);
		uint8 status = type == RMPP_TYPE_ACK ? 0 : type == RMPP_TYPE_STOP ? 1 : 127;
		memcpy(GsiDgrmGetSendMad(stray)->Data, (uint8[]){ RMPP_VERSION, type, 1, status }, 4);
		post(&asker, stray);
	}
	settle();
	CHECK(asker.received == 0 && server.received == 0);
	close_client(&asker), close_client(&server);
}

static void a_message_past_the_limit_is_stopped(void)
{
	open_client(&asker, MCLASS_DEV_MGT, GSI_REGISTER_NONE);
	open_with(&server, MCLASS_DEV_MGT, GSI_REGISTER_RESPONDER, TRUE, NULL, 256);
	IBT_DGRM_ELEMENT *opening = compose(&asker, MCLASS_DEV_MGT, MMTHD_GET, 0x100);
	((MAD_RMPP *)GsiDgrmGetSendMad(opening))->RmppHdr =
		(RMPP_HEADER){ RMPP_VERSION, RMPP_TYPE_DATA, { 3 }, 0, { hton32(1) }, { hton32(220 << 20) } };
	post(&asker, opening);
	AWAIT(asker.received == 1);
	CHECK(((MAD_RMPP *)&asker.mad)->RmppHdr.RmppType == RMPP_TYPE_STOP && server.received == 0);
	close_client(&asker), close_client(&server);
}

static FSTATUS abort_transfer(struct client *client, IBT_DGRM_ELEMENT *segment)
{
	IBT_DGRM_ELEMENT *reply = reply_to(client, segment);

	reply->Element.pBufferList->ByteCount = 256;
	((MAD_RMPP *)GsiDgrmGetSendMad(reply))->RmppHdr =
		(RMPP_HEADER){ RMPP_VERSION, RMPP_TYPE_ABORT, { 1 }, 127, { 0 }, { 0 } };
	post(client, reply);
	return FCOMPLETED;
}

static void a_refused_transfer_ends_with_an_fstatus(void)
{
	open_both(MCLASS_DEV_MGT, FALSE);
	server.react = abort_transfer;
	IBT_DGRM_ELEMENT *request = compose(&asker, MCLASS_DEV_MGT, MMTHD_SET, 0x100);
	fill(request, 1000, TRUE);
	post(&asker, request);
	AWAIT(asker.sent == 1);
	CHECK_EQ(request->Element.Status, FREJECT);
	put(request);
	close_client(&asker), close_client(&server);
}

int main(void)
{
	int descriptors = open_descriptors();

	RUN(oversized_requests_and_responses_are_segmented_and_reassembled);
	RUN(a_lone_segment_made_by_hand_keeps_its_payload_length);
	RUN(a_failed_coalesce_leaves_the_callers_buffer_alone);
	RUN(a_plain_mad_coalesces_to_296_bytes_and_only_sar_clients_see_host_order_words);
	RUN(sar_leaves_a_class_without_rmpp_alone);
	RUN(stray_control_packets_are_neither_delivered_nor_answered);
	RUN(a_message_past_the_limit_is_stopped);
	RUN(a_refused_transfer_ends_with_an_fstatus);
	check_nothing_is_left(descriptors);
	return 0;
}
