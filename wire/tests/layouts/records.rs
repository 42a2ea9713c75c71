//! The records of subnet administration, against OpenSM's `ib_types.h` as a C compiler reads it.

use std::fmt::Write;
use std::path::Path;
use std::process::Command;

use madrigal_test_support::{have_file, have_program};
use madrigal_wire::*;

const OPENSM_TYPES: &str = "/usr/include/infiniband/iba/ib_types.h";

/// A C program that prints each claim which the headers contradict.
#[derive(Default)]
struct Claims(String);

impl Claims {
    fn equal(&mut self, expression: &str, ours: u64) {
        writeln!(self.0, "CLAIM({expression}, {ours}ull);").unwrap();
    }

    /// `components` pairs the end of a mask's name with the member that it covers.
    fn record<R: Record>(&mut self, c_type: &str, id: &str, prefix: &str, components: &str) {
        self.equal(&format!("sizeof({c_type})"), R::STRIDE as u64);
        self.equal(
            &format!("cl_ntoh16(IB_MAD_ATTR_{id}_RECORD)"),
            R::ID.0.into(),
        );
        let ends = R::COMPONENT_WIDTHS.iter().scan(0, |end, width| {
            *end += width;
            Some(end.to_string())
        });
        let ends = ends.collect::<Vec<_>>().join(", ");
        writeln!(self.0, "{{ int starts[] = {{0, {ends}}};").unwrap();
        for component in components.split_whitespace() {
            let (mask, member) = component.split_once('=').unwrap();
            let index = format!("__builtin_ctzll(cl_ntoh64(IB_{prefix}_COMPMASK_{mask}))");
            self.equal(
                &format!("starts[{index}] - 8 * offsetof({c_type}, {member})"),
                0,
            );
        }
        self.0.push_str("}\n");
    }

    /// `statements` fill `r` so that it holds `bytes`.
    fn bytes(&mut self, c_type: &str, statements: &str, bytes: &[u8]) {
        let literal: String = bytes.iter().map(|byte| format!("\\x{byte:02x}")).collect();
        writeln!(
            self.0,
            "{{ {c_type} r; memset(&r, 0, sizeof r); {statements}"
        )
        .unwrap();
        let same = format!("memcmp(({c_type} *)&r, \"{literal}\", {})", bytes.len());
        self.equal(&same, 0);
        self.0.push_str("}\n");
    }

    fn check(self, name: &str) {
        if !have_program("cc", "gcc")
            || !have_file(OPENSM_TYPES, "libopensm-dev")
            || !have_file("/usr/include/infiniband/verbs.h", "libibverbs-dev")
        {
            return;
        }
        let program = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("sa-{name}"));
        let source = program.with_extension("c");
        let text = format!(
            "#include <stddef.h>\n#include <stdio.h>\n#include <infiniband/verbs.h>\n\
             #include <{OPENSM_TYPES}>\n\
             #define CLAIM(x, ours) if ((unsigned long long)(x) != ours) \
             printf(\"%s is %lld, not %llu\\n\", #x, (long long)(x), ours)\n\
             int main(void) {{\n{}puts(\"done\"); }}\n",
            self.0
        );
        std::fs::write(&source, text).unwrap();
        let mut cc = Command::new("cc");
        cc.args(["-I/usr/include/infiniband", "-o"])
            .args([&program, &source]);
        assert!(cc.status().unwrap().success());
        let output = Command::new(program).output().unwrap();
        assert_eq!(String::from_utf8_lossy(&output.stdout), "done\n");
    }
}

#[test]
fn records_have_opensms_sizes_ids_and_components() {
    let mut claims = Claims::default();
    claims.record::<NodeRecord>(
        "ib_node_record_t",
        "NODE",
        "NR",
        "LID=lid BASEVERSION=node_info NODETYPE=node_info.node_type SYSIMAGEGUID=node_info.sys_guid
         NODEGUID=node_info.node_guid PORTGUID=node_info.port_guid DEVID=node_info.device_id
         PORTNUM=node_info.port_num_vendor_id NODEDESC=node_desc",
    );
    claims.record::<PortInfoRecord>(
        "ib_portinfo_record_t",
        "PORTINFO",
        "PIR",
        "LID=lid PORTNUM=port_num OPTIONS=options MKEY=port_info BASELID=port_info.base_lid
         CAPMASK=port_info.capability_mask LNKSPEEDSUPPORT=port_info.state_info1
         PORTPHYSTATE=port_info.state_info2 LINKSPEEDACTIVE=port_info.link_speed
         VLCAP=port_info.vl_cap VLSTALLCNT=port_info.vl_stall_life OPVLS=port_info.vl_enforce
         MKEYVIO=port_info.m_key_violations CLIENTREREG=port_info.subnet_timeout
         LOCALPHYERR=port_info.error_threshold CAPMASK2=port_info.capability_mask2
         RESV7=port_info.link_speed_ext_enabled",
    );
    claims.record::<LinkRecord>(
        "ib_link_record_t",
        "LINK",
        "LR",
        "FROM_LID=from_lid FROM_PORT=from_port_num TO_PORT=to_port_num TO_LID=to_lid",
    );
    claims.record::<PathRecord>(
        "ib_path_rec_t",
        "PATH",
        "PR",
        "DGID=dgid SGID=sgid DLID=dlid SLID=slid RAWTRAFFIC=hop_flow_raw TCLASS=tclass
         REVERSIBLE=num_path PKEY=pkey QOS_CLASS=qos_class_sl MTUSELEC=mtu RATESELEC=rate
         PKTLIFETIMESELEC=pkt_life",
    );
    claims.record::<ServiceRecord>(
        "ib_service_record_t",
        "SERVICE",
        "SR",
        "SID=service_id SGID=service_gid SPKEY=service_pkey SLEASE=service_lease SKEY=service_key
         SNAME=service_name SDATA8_0=service_data8 SDATA16_0=service_data16
         SDATA32_0=service_data32 SDATA64_1=service_data64[1]",
    );
    claims.record::<SmInfoRecord>(
        "ib_sminfo_record_t",
        "SMINFO",
        "SMIR",
        "LID=lid GUID=sm_info.guid ACTCOUNT=sm_info.act_count PRIORITY=sm_info.pri_state",
    );
    claims.record::<InformInfoRecord>(
        "ib_inform_info_record_t",
        "INFORM_INFO",
        "IIR",
        "SUBSCRIBERGID=subscriber_gid ENUM=subscriber_enum GID=inform_info TYPE=inform_info.trap_type
         RESV3=inform_info.g_or_v.generic.reserved2",
    );
    claims.record::<SwitchInfoRecord>("ib_switch_info_record_t", "SWITCH_INFO", "SWIR", "LID=lid");
    claims.record::<ForwardingRecord>("ib_lft_record_t", "LFT", "LFTR", "LID=lid BLOCK=block_num");
    claims.record::<PKeyRecord>(
        "ib_pkey_table_record_t",
        "PKEY_TBL",
        "PKEY",
        "LID=lid BLOCK=block_num PORT=port_num",
    );
    claims.record::<GuidInfoRecord>(
        "ib_guidinfo_record_t",
        "GUIDINFO",
        "GIR",
        "LID=lid BLOCKNUM=block_num GID0=guid_info GID7=guid_info.guid[7]",
    );
    claims.check("records");
}

#[test]
fn nested_attributes_lie_where_opensm_has_them() {
    let mut claims = Claims::default();
    macro_rules! nested {
        ($record:ident.$set:ident($attribute:ident), $c_type:literal, $member:literal) => {
            let mut record = $record::default();
            record.$set($attribute::from_bytes([7; $attribute::SIZE]));
            let fill = format!("memset(&r.{}, 7, {});", $member, $attribute::SIZE);
            claims.bytes($c_type, &fill, record.bytes());
        };
    }
    nested!(
        NodeRecord.set_node_info(NodeInfo),
        "ib_node_record_t",
        "node_info"
    );
    nested!(
        PortInfoRecord.set_port_info(PortInfo),
        "ib_portinfo_record_t",
        "port_info"
    );
    nested!(
        SwitchInfoRecord.set_switch_info(SwitchInfo),
        "ib_switch_info_record_t",
        "switch_info"
    );
    nested!(
        SmInfoRecord.set_sm_info(SmInfo),
        "ib_sminfo_record_t",
        "sm_info"
    );
    nested!(
        ForwardingRecord.set_ports(LinearForwardingBlock),
        "ib_lft_record_t",
        "lft"
    );
    nested!(
        PKeyRecord.set_p_keys(PKeyBlock),
        "ib_pkey_table_record_t",
        "pkey_tbl"
    );
    nested!(
        GuidInfoRecord.set_guids(GuidInfo),
        "ib_guidinfo_record_t",
        "guid_info"
    );
    nested!(
        InformInfoRecord.set_inform_info(InformInfo),
        "ib_inform_info_record_t",
        "inform_info"
    );
    claims.check("nested");
}

#[test]
fn a_path_record_equals_the_one_that_opensm_builds() {
    let mut path = PathRecord::default();
    path.set_dgid(Gid::new(Gid::DEFAULT_PREFIX, Guid(0x11)));
    path.set_sgid(Gid::new(Gid::DEFAULT_PREFIX, Guid(0x22)));
    path.set_dlid(Lid(3));
    path.set_slid(Lid(4));
    path.set_path_count(5);
    path.set_p_key(0x8006);
    path.set_sl(7);
    path.set_qos_class(0x123);
    path.set_mtu_selector(1);
    path.set_mtu(4);
    path.set_rate_selector(2);
    path.set_rate(PathRate(17));
    path.set_lifetime_selector(3);
    path.set_lifetime(18);
    path.set_preference(9);
    path.set_raw_traffic(true);
    path.set_flow_label(0xabcde);
    path.set_hop_limit(10);
    let fill = "ib_gid_t d, s; ib_gid_set_default(&d, cl_hton64(0x11));
        ib_gid_set_default(&s, cl_hton64(0x22));
        ib_path_rec_init_local(&r, &d, &s, cl_hton16(3), cl_hton16(4), 5, cl_hton16(0x8006), 7,
            0x123, 1, 4, 2, 17, 3, 18, 9);
        r.hop_flow_raw = cl_hton32(1u << 31 | 0xabcde << 8 | 10);";
    let mut claims = Claims::default();
    claims.bytes("ib_path_rec_t", fill, path.bytes());
    let as_c = format!(
        "((ib_path_rec_t *)(uint8_t[]){{{}}})",
        path.bytes().map(|byte| byte.to_string()).join(",")
    );
    claims.equal(&format!("ib_path_rec_flow_lbl({as_c})"), 0xabcde);
    claims.equal(&format!("ib_path_rec_hop_limit({as_c})"), 10);
    for code in 2..=24 {
        let name = match PathRate(code).mbps().unwrap() {
            2_500 => "2_5".to_owned(),
            mbps => (mbps / 1000).to_string(),
        };
        claims.equal(&format!("IBV_RATE_{name}_GBPS"), code.into());
    }
    claims.check("path");
}

#[test]
fn the_headers_and_statuses_are_opensms() {
    let mut mad = Mad::ZERO;
    mad.sa_header_mut().set_sm_key(1);
    mad.sa_header_mut().set_attribute_offset(2);
    mad.sa_header_mut().set_component_mask(PathRecord::DLID);
    let rmpp = RmppHeader {
        response_time: 0,
        last: true,
        status: RmppStatus::TOO_MANY_RETRIES,
        segment: 3,
        length_or_window: 4,
        ..RmppHeader::new(RmppType::ABORT)
    };
    rmpp.emit(&mut mad);
    let fill = "r.sm_key = cl_hton64(1); r.attr_offset = ib_get_attr_offset(16);
        r.comp_mask = IB_PR_COMPMASK_DLID; r.rmpp_version = 1; r.rmpp_type = IB_RMPP_TYPE_ABORT;
        r.rmpp_flags = IB_RMPP_FLAG_ACTIVE | IB_RMPP_FLAG_LAST; r.rmpp_status = IB_RMPP_STATUS_TMR;
        r.seg_num = cl_hton32(3); r.paylen_newwin = cl_hton32(4);";
    let mut claims = Claims::default();
    claims.bytes("ib_sa_mad_t", fill, mad.bytes());
    for (name, status) in [
        ("NO_RESOURCES", SaStatus::NoResources),
        ("REQ_INVALID", SaStatus::InvalidRequest),
        ("NO_RECORDS", SaStatus::NoRecords),
        ("TOO_MANY_RECORDS", SaStatus::TooManyRecords),
        ("INVALID_GID", SaStatus::InvalidGid),
        ("INSUF_COMPS", SaStatus::InsufficientComponents),
        ("DENIED", SaStatus::Denied),
    ] {
        let theirs = format!("cl_ntoh16(IB_SA_MAD_STATUS_{name})");
        claims.equal(&theirs, Status::from(status).0.into());
    }
    claims.check("header");
}
