/* IBIS on madrigal: the InfiniBand types that IBIS takes from OpenSM. */
#ifndef MADRIGAL_IBIS_IB_TYPES_H
#define MADRIGAL_IBIS_IB_TYPES_H

#include "../complib/cl_byteswap.h"

/* Numbers in network order. */
typedef uint16_t ib_net16_t;
typedef uint32_t ib_net32_t;
typedef uint64_t ib_net64_t;

typedef enum _ib_api_status_t {
	IB_SUCCESS = 0,
	IB_INSUFFICIENT_RESOURCES = 1,
	IB_INSUFFICIENT_MEMORY = 2,
	IB_INVALID_PARAMETER = 3,
	IB_INVALID_SETTING = 4,
	IB_NOT_FOUND = 5,
	IB_TIMEOUT = 6,
	IB_CANCELED = 7,
	IB_INTERRUPTED = 8,
	IB_INVALID_PERMISSION = 9,
	IB_UNSUPPORTED = 10,
	IB_OVERFLOW = 11,
	IB_INVALID_STATE = 17,
	IB_RESOURCE_BUSY = 18,
	IB_INVALID_LID = 27,
	IB_INVALID_GUID = 28,
	IB_INVALID_HANDLE = 41,
	IB_ERROR = 42,
	IB_REMOTE_ERROR = 43,
	IB_INVALID_PORT = 48,
	IB_NOT_DONE = 49,
	IB_UNKNOWN_ERROR = 50
} ib_api_status_t;

static inline const char *ib_get_err_str(ib_api_status_t status)
{
#define IBIS_NAME(code) case code: return #code;
	switch (status) {
	IBIS_NAME(IB_SUCCESS)
	IBIS_NAME(IB_INSUFFICIENT_RESOURCES)
	IBIS_NAME(IB_INSUFFICIENT_MEMORY)
	IBIS_NAME(IB_INVALID_PARAMETER)
	IBIS_NAME(IB_INVALID_SETTING)
	IBIS_NAME(IB_NOT_FOUND)
	IBIS_NAME(IB_TIMEOUT)
	IBIS_NAME(IB_CANCELED)
	IBIS_NAME(IB_INTERRUPTED)
	IBIS_NAME(IB_INVALID_PERMISSION)
	IBIS_NAME(IB_UNSUPPORTED)
	IBIS_NAME(IB_OVERFLOW)
	IBIS_NAME(IB_INVALID_STATE)
	IBIS_NAME(IB_RESOURCE_BUSY)
	IBIS_NAME(IB_INVALID_LID)
	IBIS_NAME(IB_INVALID_GUID)
	IBIS_NAME(IB_INVALID_HANDLE)
	IBIS_NAME(IB_ERROR)
	IBIS_NAME(IB_REMOTE_ERROR)
	IBIS_NAME(IB_INVALID_PORT)
	IBIS_NAME(IB_NOT_DONE)
	default: return "IB_UNKNOWN_ERROR";
	}
#undef IBIS_NAME
}

#define MAD_BLOCK_SIZE 256
#define IB_LID_PERMISSIVE 0xffff
#define IB_QP0 0
#define IB_QP1 CL_HTON32(1)
#define IB_QP1_WELL_KNOWN_Q_KEY CL_HTON32(0x80010000)

#define IB_LINK_DOWN 1
#define IB_LINK_INIT 2
#define IB_LINK_ARMED 3
#define IB_LINK_ACTIVE 4

#define IB_MCLASS_SUBN_LID 0x01
#define IB_MCLASS_SUBN_DIR 0x81
#define IB_MCLASS_SUBN_ADM 0x03
#define IB_MCLASS_PERF 0x04
#define IB_MCLASS_BM 0x05
#define IB_MCLASS_DEV_MGMT 0x06
#define IB_MCLASS_COMM_MGMT 0x07
#define IB_MCLASS_CC 0x21

#define IB_MAD_METHOD_GET 0x01
#define IB_MAD_METHOD_SET 0x02
#define IB_MAD_METHOD_SEND 0x03
#define IB_MAD_METHOD_TRAP 0x05
#define IB_MAD_METHOD_REPORT 0x06
#define IB_MAD_METHOD_TRAP_REPRESS 0x07
#define IB_MAD_METHOD_GETTABLE 0x12
#define IB_MAD_METHOD_GETMULTI 0x14
#define IB_MAD_METHOD_DELETE 0x15
#define IB_MAD_METHOD_RESP_MASK 0x80
#define IB_MAD_METHOD_GET_RESP 0x81
#define IB_MAD_METHOD_GETTABLE_RESP 0x92
#define IB_MAD_METHOD_GETMULTI_RESP 0x94

#define IB_MAD_STATUS_BUSY CL_HTON16(0x0001)
#define IB_MAD_STATUS_REDIRECT CL_HTON16(0x0002)
#define IB_MAD_STATUS_UNSUP_CLASS_VER CL_HTON16(0x0004)
#define IB_MAD_STATUS_UNSUP_METHOD CL_HTON16(0x0008)
#define IB_MAD_STATUS_UNSUP_METHOD_ATTR CL_HTON16(0x000c)
#define IB_MAD_STATUS_INVALID_FIELD CL_HTON16(0x001c)
#define IB_SMP_DIRECTION CL_HTON16(0x8000)
#define IB_SMP_STATUS_MASK CL_HTON16(0x7fff)

#define IB_MAD_ATTR_CLASS_PORT_INFO CL_HTON16(0x0001)
#define IB_MAD_ATTR_NOTICE CL_HTON16(0x0002)
#define IB_MAD_ATTR_NODE_DESC CL_HTON16(0x0010)
#define IB_MAD_ATTR_NODE_INFO CL_HTON16(0x0011)
#define IB_MAD_ATTR_SWITCH_INFO CL_HTON16(0x0012)
#define IB_MAD_ATTR_GUID_INFO CL_HTON16(0x0014)
#define IB_MAD_ATTR_PORT_INFO CL_HTON16(0x0015)
#define IB_MAD_ATTR_P_KEY_TABLE CL_HTON16(0x0016)
#define IB_MAD_ATTR_SLVL_TABLE CL_HTON16(0x0017)
#define IB_MAD_ATTR_VL_ARBITRATION CL_HTON16(0x0018)
#define IB_MAD_ATTR_LIN_FWD_TBL CL_HTON16(0x0019)
#define IB_MAD_ATTR_MCAST_FWD_TBL CL_HTON16(0x001b)
#define IB_MAD_ATTR_SM_INFO CL_HTON16(0x0020)
#define IB_MAD_ATTR_NODE_RECORD CL_HTON16(0x0011)
#define IB_MAD_ATTR_PORT_CNTRS CL_HTON16(0x0012)
#define IB_MAD_ATTR_PORT_CNTRS_EXT CL_HTON16(0x001d)

#define IB_SMP_DATA_SIZE 64
#define IB_SUBNET_PATH_HOPS_MAX 64

typedef union _ib_gid {
	uint8_t raw[16];
	struct {
		ib_net64_t prefix;
		ib_net64_t interface_id;
	} unicast;
} ib_gid_t;

typedef struct _ib_grh {
	ib_net32_t ver_class_flow;
	ib_net16_t resv1;
	uint8_t resv2;
	uint8_t hop_limit;
	ib_gid_t src_gid;
	ib_gid_t dest_gid;
} ib_grh_t;

/* Packed, so that it may lie in a packed MAD or an array of bytes. */
typedef struct _ib_mad {
	uint8_t base_ver;
	uint8_t mgmt_class;
	uint8_t class_ver;
	uint8_t method;
	ib_net16_t status;
	ib_net16_t class_spec;
	ib_net64_t trans_id;
	ib_net16_t attr_id;
	ib_net16_t resv;
	ib_net32_t attr_mod;
} PACK_SUFFIX ib_mad_t;

typedef struct _ib_smp {
	uint8_t base_ver;
	uint8_t mgmt_class;
	uint8_t class_ver;
	uint8_t method;
	ib_net16_t status;
	uint8_t hop_ptr;
	uint8_t hop_count;
	ib_net64_t trans_id;
	ib_net16_t attr_id;
	ib_net16_t resv;
	ib_net32_t attr_mod;
	ib_net64_t m_key;
	ib_net16_t dr_slid;
	ib_net16_t dr_dlid;
	uint32_t resv1[7];
	uint8_t data[IB_SMP_DATA_SIZE];
	uint8_t initial_path[IB_SUBNET_PATH_HOPS_MAX];
	uint8_t return_path[IB_SUBNET_PATH_HOPS_MAX];
} PACK_SUFFIX ib_smp_t;

static inline void ib_mad_init_new(ib_mad_t *p_mad, uint8_t mgmt_class, uint8_t class_ver,
				   uint8_t method, ib_net64_t trans_id, ib_net16_t attr_id,
				   ib_net32_t attr_mod)
{
	const ib_mad_t header = {
		1, mgmt_class, class_ver, method, 0, 0, trans_id, attr_id, 0, attr_mod
	};

	*p_mad = header;
}

/* A directed-route SMP with no data. path_out has 64 bytes, and the first hop is path_out[1]. */
static inline void ib_smp_init_new(ib_smp_t *p_smp, uint8_t method, ib_net64_t trans_id,
				   ib_net16_t attr_id, ib_net32_t attr_mod, uint8_t hop_count,
				   ib_net64_t m_key, const uint8_t *path_out, ib_net16_t dr_slid,
				   ib_net16_t dr_dlid)
{
	const ib_smp_t smp = {
		1, IB_MCLASS_SUBN_DIR, 1, method, 0, 0, hop_count, trans_id, attr_id, 0, attr_mod,
		m_key, dr_slid, dr_dlid, { 0 }, { 0 }, { 0 }, { 0 }
	};

	*p_smp = smp;
	memcpy(p_smp->initial_path, path_out, IB_SUBNET_PATH_HOPS_MAX);
}

static inline boolean_t ib_mad_is_response(const ib_mad_t *p_mad)
{
	return p_mad->method >= IB_MAD_METHOD_RESP_MASK || p_mad->method == IB_MAD_METHOD_TRAP_REPRESS;
}

#endif
