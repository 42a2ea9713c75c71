/* Built against our headers and against libopamgt's: both must print the same. */
#include <iba/ib_mad.h>
#ifdef MADRIGAL_IBA_IB_MAD_H
#include <iba/ib_gsi.h>
#endif

#include "layout.h"

int main(void)
{
#include "constants.inc"
	TYPE(uint8) TYPE(uint16) TYPE(uint32) TYPE(uint64) TYPE(int32) TYPE(uintn) TYPE(boolean)
	TYPE(FSTATUS) TYPE(IB_HANDLE) TYPE(IB_LID) TYPE(EUI64) TYPE(IB_P_KEY) TYPE(IB_Q_KEY) TYPE(IB_SL)
	TYPE(IB_GID) TYPE(IB_GRH) TYPE(MAD_STATUS) TYPE(MAD_COMMON) TYPE(MAD) TYPE(IB_CLASS_PORT_INFO)
	TYPE(IB_NOTICE) TYPE(IB_INFORM_INFO)
	VALUE(IB_STATIC_RATE_GSI)
	FIELD(MAD, Data) FIELD(IB_GID, Raw) FIELD(IB_GRH, SGID) FIELD(IB_GRH, DGID)
	FIELD(IB_NOTICE, Data) FIELD(IB_NOTICE, IssuerGID) FIELD(IB_INFORM_INFO, GID)
	FIELD(ClassPortInfo, RedirectGID) FIELD(ClassPortInfo, TrapGID)

	BITS(IB_GID, AsReg32s.HH) BITS(IB_GID, AsReg32s.HL) BITS(IB_GID, AsReg32s.LH)
	BITS(IB_GID, AsReg32s.LL) BITS(IB_GID, AsReg64s.H) BITS(IB_GID, AsReg64s.L)
	BITS(IB_GID, Type.Global.SubnetPrefix) BITS(IB_GID, Type.Global.InterfaceID)
	BITS(IB_GRH, u1.AsReg32) BITS(IB_GRH, u1.s.IPVer) BITS(IB_GRH, u1.s.TClass)
	BITS(IB_GRH, u1.s.FlowLabel) BITS(IB_GRH, PayLen) BITS(IB_GRH, NxtHdr) BITS(IB_GRH, HopLimit)
	BITS(MAD_STATUS, S.ClassSpecific) BITS(MAD_STATUS, S.InvalidField) BITS(MAD_STATUS, S.RedirectRqrd)
	BITS(MAD_STATUS, S.Busy)
	BITS(MAD_COMMON, BaseVersion) BITS(MAD_COMMON, MgmtClass) BITS(MAD_COMMON, ClassVersion)
	BITS(MAD_COMMON, mr.AsReg8) BITS(MAD_COMMON, mr.s.R) BITS(MAD_COMMON, mr.s.Method)
	BITS(MAD_COMMON, u.NS.Status.AsReg16) BITS(MAD_COMMON, u.NS.Reserved1) BITS(MAD_COMMON, u.DR.s.D)
	BITS(MAD_COMMON, u.DR.s.Status) BITS(MAD_COMMON, u.DR.HopPointer) BITS(MAD_COMMON, u.DR.HopCount)
	BITS(MAD_COMMON, TransactionID) BITS(MAD_COMMON, AttributeID) BITS(MAD_COMMON, Reserved2)
	BITS(MAD_COMMON, AttributeModifier)
	BITS(ClassPortInfo, BaseVersion) BITS(ClassPortInfo, ClassVersion) BITS(ClassPortInfo, CapMask)
	BITS(ClassPortInfo, u1.s.CapMask2) BITS(ClassPortInfo, u1.s.RespTimeValue)
	BITS(ClassPortInfo, u2.s.RedirectTClass) BITS(ClassPortInfo, u2.s.RedirectSL)
	BITS(ClassPortInfo, u2.s.RedirectFlowLabel) BITS(ClassPortInfo, RedirectLID)
	BITS(ClassPortInfo, Redirect_P_Key) BITS(ClassPortInfo, u3.s.RedirectQP)
	BITS(ClassPortInfo, Redirect_Q_Key) BITS(ClassPortInfo, u4.s.TrapTClass)
	BITS(ClassPortInfo, u4.s.TrapSL) BITS(ClassPortInfo, u4.s.TrapFlowLabel)
	BITS(ClassPortInfo, TrapLID) BITS(ClassPortInfo, Trap_P_Key) BITS(ClassPortInfo, u5.s.TrapHopLimit)
	BITS(ClassPortInfo, u5.s.TrapQP) BITS(ClassPortInfo, Trap_Q_Key)
	BITS(IB_NOTICE, u.Generic.u.s.IsGeneric) BITS(IB_NOTICE, u.Generic.u.s.Type)
	BITS(IB_NOTICE, u.Generic.u.s.ProducerType) BITS(IB_NOTICE, u.Generic.TrapNumber)
	BITS(IB_NOTICE, u.Vendor.u.s.VendorID) BITS(IB_NOTICE, u.Vendor.DeviceID) BITS(IB_NOTICE, IssuerLID)
	BITS(IB_NOTICE, Stats.Toggle) BITS(IB_NOTICE, Stats.Count)
	BITS(IB_INFORM_INFO, LIDRangeBegin) BITS(IB_INFORM_INFO, LIDRangeEnd)
	BITS(IB_INFORM_INFO, IsGeneric) BITS(IB_INFORM_INFO, Subscribe) BITS(IB_INFORM_INFO, Type)
	BITS(IB_INFORM_INFO, u.Generic.TrapNumber) BITS(IB_INFORM_INFO, u.Generic.u2.s.QPNumber)
	BITS(IB_INFORM_INFO, u.Generic.u2.s.RespTimeValue) BITS(IB_INFORM_INFO, u.Generic.u.s.ProducerType)
	BITS(IB_INFORM_INFO, u.Vendor.DeviceID) BITS(IB_INFORM_INFO, u.Vendor.u.s.VendorID)

	AFTER(IB_GID, BSWAP_IB_GID(&it))
	AFTER(IB_GRH, BSWAP_IB_GRH(&it))
	AFTER(MAD, BSWAP_MAD_HEADER(&it))
	AFTER(ClassPortInfo, BSWAP_IB_CLASS_PORT_INFO(&it))
	AFTER(IB_NOTICE, BSWAP_IB_NOTICE(&it))
	AFTER(IB_INFORM_INFO, BSWAP_INFORM_INFO(&it))
	AFTER(MAD, MAD_SET_VERSION_INFO(&it, 9, 8, 7) MAD_SET_METHOD_TYPE(&it, 0x12))
	AFTER(MAD, MAD_SET_TRANSACTION_ID(&it, 1) MAD_SET_ATTRIB_ID(&it, 2) MAD_SET_ATTRIB_MOD(&it, 3))
	AFTER(MAD, MAD_GET_VERSION_INFO(&it, &it.Data[2], &it.Data[1], &it.Data[0]))
	AFTER(MAD, MAD_GET_TRANSACTION_ID(&it, &it.Data[0]) MAD_GET_ATTRIB_ID(&it, &it.Data[1]))
	AFTER(MAD, MAD_GET_ATTRIB_MOD(&it, &it.Data[0]) MAD_GET_METHOD_TYPE(&it, &it.Data[1]))
	AFTER(MAD_STATUS, MAD mad; memset(&mad, 7, sizeof mad); MAD_GET_STATUS(&mad, &it))
	VALUE(ntoh16(0x0102)) VALUE(hton32(0x01020304)) VALUE(ntoh64(0x0102030405060708))

	for (int kind = 0; kind < 1024; kind++) {
		MAD mad;

		mad.common.mr.AsReg8 = kind;
		mad.common.MgmtClass = kind & 256 ? MCLASS_BM : MCLASS_PERF;
		mad.common.AttributeModifier = kind >> 9;
		printf("kind %x: %d %d %d %d\n", kind, MAD_IS_REQUEST(&mad), MAD_IS_RESPONSE(&mad),
		       MAD_IS_SEND(&mad), MAD_EXPECT_GET_RESP(&mad));
	}
	return 0;
}
