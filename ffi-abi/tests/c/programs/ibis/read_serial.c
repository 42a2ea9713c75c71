/* Prints the serial number of the node at a LID, then the last byte of its module record. */
#include <ibbbm.h>
#include <stdlib.h>

int main(int argc, char **argv)
{
	static ibis_opt_t options = { .transaction_timeout = 30000 };
	uint16_t lid = argc > 1 ? atoi(argv[1]) : 1;
	ib_bbm_vpd_t serial, module;

	ibis_construct();
	ibbbm_t *bbm = ibbbm_construct();
	int has_failed = ibis_init(&options, OSM_LOG_ERROR) || ibbbm_init(bbm) || ibbbm_bind(bbm) ||
		ibbbm_read_vpd(bbm, lid, IBBBM_BSN_VPD_DEV_SEL, IBBBM_BSN_VPD_SIZE, IBBBM_BSN_VPD_OFFSET, &serial) ||
		ibbbm_read_vpd(bbm, lid, IBBBM_MOD_VPD_DEV_SEL, IBBBM_MOD_VPD_SIZE, IBBBM_MOD_VPD_OFFSET, &module);
	if (!has_failed)
		printf("%.32s %#x\n", (char *)serial.data, module.data[IBBBM_MOD_VPD_SIZE - 1]);
	ibbbm_destroy(bbm);
	ibis_destroy();
	return has_failed;
}
