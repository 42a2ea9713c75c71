/* IBIS on madrigal: baseboard MADs and the fixed records of vital product data. */
#ifndef MADRIGAL_IBIS_IBBBM_BASE_H
#define MADRIGAL_IBIS_IBBBM_BASE_H

#include "ibis_gsi_mad_ctrl.h"

#define BBM_CLASS 0x05
#define BBM_ATTR_BKEYINFO 0x10
#define BBM_ATTR_WRITEVPD 0x20
#define BBM_ATTR_READVPD 0x21

#define IBBBM_FW_VER_VPD_DEV_SEL 0xa0
#define IBBBM_FW_VER_VPD_OFFSET 0x020
#define IBBBM_FW_VER_VPD_SIZE 3

#define IBBBM_BSN_VPD_DEV_SEL 0xa0
#define IBBBM_BSN_VPD_OFFSET 0x03e
#define IBBBM_BSN_VPD_SIZE 32

#define IBBBM_VSD_VPD_DEV_SEL 0xa0
#define IBBBM_VSD_VPD_OFFSET 0x03e
#define IBBBM_VSD_VPD_SIZE 4

#define IBBBM_MOD_VPD_DEV_SEL 0xa0
#define IBBBM_MOD_VPD_OFFSET 0x177
#define IBBBM_MOD_VPD_SIZE 68
#define IBBBM_MOD_VPD_TEMP_SIZE 5
#define IBBBM_MOD_VPD_PWR_SIZE 12

#define IBBBM_CHA_VPD_DEV_SEL 0xa8
#define IBBBM_CHA_VPD_OFFSET 0x09e
#define IBBBM_CHA_VPD_SIZE 96
#define IBBBM_CHA_VPD_TEMP_SIZE 11
#define IBBBM_CHA_VPD_PWR_SIZE 12
#define IBBBM_CHA_VPD_FAN_SIZE 7

/* Every type here is a whole MAD of 256 bytes, in network order. */

typedef struct _ib_bbm_bkey_info {
	ib_mad_t mad_header;
	ib_net64_t b_key;
	ib_net32_t reserved0[8];
	ib_net64_t bkey;
	ib_net16_t protect_bit;
	ib_net16_t lease_period;
	ib_net16_t violation;
	ib_net16_t reserved1;
	ib_net32_t data[44];
} PACK_SUFFIX ib_bbm_bkey_info_t;

/* The 73 bytes before the data. */
#define IBBBM_VPD_HEADERS \
	ib_mad_t mad_header; \
	ib_net64_t b_key; \
	ib_net32_t reserved[8]; \
	ib_net16_t bm_sequence; \
	uint8_t bm_source_device; \
	uint8_t bm_parm_count; \
	uint8_t vpd_device_selector; \
	ib_net16_t bytes_num; \
	ib_net16_t offset

#define IBBBM_VPD_SENSORS(temperatures, supplies) \
	uint8_t temp_sensor_count; \
	uint8_t res0; \
	ib_net16_t temp_sensor_record[temperatures]; \
	uint8_t power_sup_count; \
	uint8_t res2; \
	ib_net16_t res1; \
	ib_net32_t power_sup_record[supplies]

typedef struct _ib_bbm_vpd {
	IBBBM_VPD_HEADERS;
	uint8_t data[183];
} PACK_SUFFIX ib_bbm_vpd_t;

typedef struct _ib_bbm_fw_ver_vpd {
	IBBBM_VPD_HEADERS;
	uint8_t maj_fw_ver;
	uint8_t min_fw_ver;
	uint8_t sub_min_fw_ver;
	uint8_t data[180];
} PACK_SUFFIX ib_bbm_fw_ver_vpd_t;

typedef struct _ib_bbm_bsn_vpd {
	IBBBM_VPD_HEADERS;
	uint8_t bsn[IBBBM_BSN_VPD_SIZE];
	uint8_t data[151];
} PACK_SUFFIX ib_bbm_bsn_vpd_t;

typedef struct _ib_bbm_vsd_vpd {
	IBBBM_VPD_HEADERS;
	uint8_t bsn[IBBBM_VSD_VPD_SIZE];
	uint8_t data[179];
} PACK_SUFFIX ib_bbm_vsd_vpd_t;

typedef struct _ib_bbm_mod_vpd {
	IBBBM_VPD_HEADERS;
	IBBBM_VPD_SENSORS(IBBBM_MOD_VPD_TEMP_SIZE, IBBBM_MOD_VPD_PWR_SIZE);
	ib_net32_t check_sum;
	uint8_t data[115];
} PACK_SUFFIX ib_bbm_mod_vpd_t;

typedef struct _ib_bbm_cha_vpd {
	IBBBM_VPD_HEADERS;
	IBBBM_VPD_SENSORS(IBBBM_CHA_VPD_TEMP_SIZE, IBBBM_CHA_VPD_PWR_SIZE);
	uint8_t fan_count;
	uint8_t res3;
	ib_net16_t fan_record[IBBBM_CHA_VPD_FAN_SIZE];
	ib_net16_t check_sum;
	uint8_t data[89];
} PACK_SUFFIX ib_bbm_cha_vpd_t;

#endif
