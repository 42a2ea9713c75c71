/* VPD, CR-space, counters and the subnet administrator. */
#include "native/setup.h"

static void vpd(mdg_client *client)
{
	uint8_t written[500], read[500] = {0};

	for (size_t i = 0; i < sizeof written; i++)
		written[i] = i * 3 + 1;
	OK(mdg_vpd_write(client, LID(7), 0xa0, 0x4000, written, sizeof written));
	EXPECT(mdg_vpd_read(client, LID(7), 0xa0, 0xff00, read, sizeof read), MDG_ERROR_INVALID);
	EXPECT(mdg_vpd_read(client, LID(9), 0xa0, 0x4000, read, sizeof read), MDG_ERROR_TIMEOUT);
	EXPECT(mdg_vpd_read(client, LID(7), 0xa0, 0, NULL, 1), MDG_ERROR_POINTER);
	EXPECT(mdg_vpd_read(client, NULL, 0xa0, 0, read, 1), MDG_ERROR_POINTER);
	CHECK_EQ(read[0], 0);
	OK(mdg_vpd_read(client, LID(7), 0xa0, 0x4000, read, sizeof read));
	CHECK(!memcmp(read, written, sizeof read));
}

static void cr_space(mdg_client *client)
{
	uint32_t written[100], read[100];

	for (size_t i = 0; i < COUNT(written); i++)
		written[i] = 0x11110000 + i;
	OK(mdg_cr_write(client, LID(7), 0x1000, written, COUNT(written)));
	OK(mdg_cr_write_masked(client, LID(7), 0x1004, 0xabcdef00, 0x00ff0000));
	written[1] = 0x11cd0001;
	OK(mdg_cr_read(client, LID(7), 0x1000, read, COUNT(read)));
	CHECK(!memcmp(read, written, sizeof read));
	EXPECT(mdg_cr_read(client, LID(7), 0x1001, read, 1), MDG_ERROR_INVALID);
	EXPECT(mdg_cr_read(client, LID(7), 0, read, SIZE_MAX / 4 + 2), MDG_ERROR_POINTER);
	EXPECT(mdg_cr_write(client, LID(9), 0x1000, written, 1), MDG_ERROR_OUTCOME_UNKNOWN);
}

static void access_registers(void)
{
	const uint8_t chip[4] = {0}, clearing[12] = {[8] = 0x40};
	uint8_t read[32];
	mdg_simulator *fabric;
	mdg_client *client;

	OK(mdg_simulator_new("rails:1", NULL, &fabric));
	client = open_client(fabric);
	CONTROL(fabric, "set-fact", "7", "0", "temperature_celsius", "61.5");
	OK(mdg_register_read(client, LID(7), 0x900a, chip, sizeof chip, read, sizeof read));
	CHECK(big_endian(read + 6, 2) == 492);
	EXPECT(mdg_register_read(client, LID(7), 0x900a, clearing, sizeof clearing, read, sizeof read),
	       MDG_ERROR_INVALID);
	EXPECT(mdg_register_read(client, LID(7), 0x1234, chip, 0, read, 4), MDG_ERROR_REFUSED);
	OK(mdg_client_release(client));
	OK(mdg_simulator_release(fabric));
}

static void counters(mdg_simulator *fabric, mdg_client *client)
{
	mdg_counters read = MDG_INIT(mdg_counters);

	CONTROL(fabric, "set-counter", "7", "1", "SymbolErrorCounter", "12");
	CONTROL(fabric, "set-counter", "7", "1", "PortXmitWait", "3");
	OK(mdg_counters_reset(client, LID(7), 1, 1 << MDG_PORT_XMIT_WAIT));
	OK(mdg_counters_read(client, LID(7), 1, &read));
	CHECK(read.values[MDG_SYMBOL_ERROR_COUNTER] == 12 && read.values[MDG_PORT_XMIT_WAIT] == 0);
	CHECK(read.present & read.wide & 1 << MDG_PORT_XMIT_DATA);
	EXPECT(mdg_counters_reset(client, LID(7), 1, 1ull << 63), MDG_ERROR_INVALID);
	CHECK(!strcmp(mdg_counter_name(MDG_PORT_RCV_DATA), "PortRcvData") && !mdg_counter_name(64));
}

static void note_lid(void *context, const uint8_t *record, size_t length)
{
	uint64_t lid = big_endian(record, 2);

	CHECK(length >= 108);
	if (lid <= HOSTS)
		*(uint64_t *)context += 1ull << (lid - 1);
}

static void administrator(mdg_client *client)
{
	const uint8_t seven[2] = {0, 7}, absent[201] = {0x77, 0x77};
	mdg_path path = MDG_INIT(mdg_path);
	uint64_t lids = 0;

	OK(mdg_sa_query(client, MDG_SA_GET_TABLE, NODE_INFO, 0, NULL, 0, note_lid, &lids));
	CHECK_EQ(lids, (1ull << HOSTS) - 1);
	lids = 0;
	OK(mdg_sa_query(client, MDG_SA_GET, NODE_INFO, 1, seven, 2, note_lid, &lids));
	OK(mdg_sa_query(client, MDG_SA_GET_TABLE, NODE_INFO, 1, absent, 2, note_lid, &lids));
	CHECK_EQ(lids, 1 << 6);
	EXPECT(mdg_sa_query(client, MDG_SA_GET, NODE_INFO, 1, absent, 200, note_lid, &lids),
	       MDG_ERROR_NOT_FOUND);
	EXPECT(mdg_sa_query(client, MDG_SA_GET, NODE_INFO, 1, absent, 201, note_lid, &lids),
	       MDG_ERROR_INVALID);
	OK(mdg_sa_path(client, 1, 30, &path));
	CHECK(path.slid == 1 && path.dlid == 30 && path.pkey == 0xffff);
	CHECK(path.mtu_bytes >= 2048 && path.rate_mbps >= 10000 && path.dgid.bytes[0] == 0xfe);
}

static void notices(void)
{
	mdg_simulator *fabric = start_fabric(0);
	mdg_client *client = open_client(fabric);
	mdg_notice notice = MDG_INIT(mdg_notice);
	mdg_path path = MDG_INIT(mdg_path);
	mdg_subscription *subscription;

	OK(mdg_sa_path(client, 1, 20, &path));
	OK(mdg_subscription_new(client, (uint16_t[]){65}, 1, &subscription));
	OK(mdg_client_release(client));
	OK(mdg_subscription_renew(subscription));
	EXPECT(mdg_subscription_next(subscription, 0, &notice), MDG_ERROR_TIMEOUT);
	CONTROL(fabric, "link-down", "20", "1");
	OK(mdg_subscription_next(subscription, UINT32_MAX, &notice));
	CHECK(notice.trap_number == 65 && !memcmp(&notice.subject_gid, &path.dgid, 16));
	OK(mdg_subscription_free(subscription));
	OK(mdg_simulator_release(fabric));
}

int main(void)
{
	mdg_simulator *fabric = start_fabric(MDG_SIMULATOR_VIRTUAL_TIME);
	mdg_client *client = open_client(fabric);

	CONTROL(fabric, "silence", "9");
	vpd(client);
	cr_space(client);
	access_registers();
	counters(fabric, client);
	administrator(client);
	OK(mdg_client_release(client));
	OK(mdg_simulator_release(fabric));
	notices();
	return 0;
}
