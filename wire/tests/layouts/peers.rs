//! Reads the same random bytes with our getters and with other people's C.

use std::fmt::Write;
use std::process::Command;

use madrigal_test_support::{have_file, have_program};
use madrigal_wire::*;

const SAMPLES: usize = 16;

/// A field's value as the C side prints it: a number in decimal, bytes in hex.
trait Printed {
    /// The macro that prints a libibmad field of this type.
    const PRINTER: &str;
    fn printed(self) -> String;
}

macro_rules! printed {
    ($printer:literal: $($type:ty),+ => $show:expr) => {$(
        impl Printed for $type {
            const PRINTER: &str = $printer;
            fn printed(self) -> String {
                let show: fn($type) -> String = $show;
                show(self)
            }
        }
    )+};
}
printed!("FIELD": bool, u8, u16, u32 => |number| u64::from(number).to_string());
printed!("FIELD": NodeType, PortState, PhysicalState, LinkWidth => |it| u8::from(it).to_string());
printed!("FIELD": Lid => |lid| lid.0.to_string());
printed!("FIELD64": u64 => |number| number.to_string());
printed!("FIELD64": Guid => |guid| guid.0.to_string());
printed!("GID": Gid => |gid| format!("{:032x}", u128::from_be_bytes(gid.0)));
printed!("BYTES": [u8; 54] => |bytes| bytes.map(|byte| format!("{byte:02x}")).concat());

const PRELUDE: &str = r#"
#include <endian.h>
#include <stdio.h>
static void hex(const void *p, int n) {
    for (int i = 0; i < n; i++) printf("%02x", ((const unsigned char *)p)[i]);
    puts("");
}
#define NUMBER(x) printf("%llu\n", (unsigned long long)(x))
#define FIELD(f) NUMBER(mad_get_field(b, 0, f))
#define FIELD64(f) NUMBER(mad_get_field64(b, 0, f))
#define ARRAY(f, n) { unsigned char a[256]; mad_get_array(b, 0, f, a); hex(a, n); }
#define GID(f) ARRAY(f, 16)
#define BYTES(f) ARRAY(f, 54)
#define AS(type) ((type *)b)
"#;

/// C statements that each print a line from the bytes `b`, and what we expect of each.
struct Comparison {
    samples: Vec<Mad>,
    statements: Vec<(String, Vec<String>)>,
}

impl Comparison {
    fn new() -> Comparison {
        let mut random = fastrand::Rng::with_seed(1);
        let sample = |_| Mad::from_bytes(std::array::from_fn(|_| random.u8(..)));
        Comparison {
            samples: (0..SAMPLES).map(sample).collect(),
            statements: Vec::new(),
        }
    }

    fn expect<L: Layout, V: Printed>(&mut self, statement: &str, ours: impl Fn(&L) -> V) {
        let value = |mad: &Mad| ours(L::ref_from_prefix(mad.bytes()).unwrap().0).printed();
        self.statements.push((
            statement.to_owned(),
            self.samples.iter().map(value).collect(),
        ));
    }

    fn field<L: Layout, V: Printed>(&mut self, name: &str, ours: impl Fn(&L) -> V) {
        self.expect(&format!("{}(IB_{name}_F)", V::PRINTER), ours);
    }

    fn source(&self, header: &str) -> String {
        let mut source =
            format!("#include <{header}>\n{PRELUDE}\nunsigned char samples[][256] = {{");
        for sample in &self.samples {
            let bytes = format!("{:?}", sample.bytes());
            writeln!(source, "{{{}}},", bytes.trim_matches(['[', ']'])).unwrap();
        }
        source += "};\nint main(void) { unsigned char *b;\n";
        for (statement, _) in &self.statements {
            let each = format!("for (int s = 0; s < {SAMPLES}; s++)");
            writeln!(source, "{each} {{ b = samples[s]; {statement}; }}").unwrap();
        }
        source + "}\n"
    }

    fn run(self, header: &str, package: &str, flags: &[&str]) {
        if !(have_program("cc", "gcc") && have_file(&format!("/usr/include/{header}"), package)) {
            return;
        }
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join("peer.c"), self.source(header)).unwrap();
        let mut compile = Command::new("cc");
        compile
            .current_dir(&folder)
            .args(["peer.c", "-o", "peer"])
            .args(flags);
        assert!(compile.status().unwrap().success());
        let output = Command::new(folder.path().join("peer")).output().unwrap();
        let printed = String::from_utf8(output.stdout).unwrap();
        let lines: Vec<&str> = printed.lines().collect();
        assert_eq!(lines.len(), self.statements.len() * SAMPLES);
        for ((statement, ours), theirs) in self.statements.iter().zip(lines.chunks(SAMPLES)) {
            assert_eq!(ours, theirs, "{statement}");
        }
    }
}

#[test]
fn every_field_that_libibmad_knows_reads_the_same() {
    let mut peer = Comparison::new();
    macro_rules! compare {
        ($($layout:ident { $($getter:ident: $field:ident,)* })*) => {
            $($(peer.field(stringify!($field), $layout::$getter);)*)*
        };
    }
    compare! {
        DirectedRoute {
            returning: DRSMP_DIRECTION, hop_pointer: DRSMP_HOPPTR, hop_count: DRSMP_HOPCNT,
            dr_slid: DRSMP_DRSLID, dr_dlid: DRSMP_DRDLID,
        }
        NodeInfo {
            base_version: NODE_BASE_VERS, class_version: NODE_CLASS_VERS, node_type: NODE_TYPE,
            port_count: NODE_NPORTS, system_image_guid: NODE_SYSTEM_GUID, node_guid: NODE_GUID,
            port_guid: NODE_PORT_GUID, partition_cap: NODE_PARTITION_CAP, device_id: NODE_DEVID,
            revision: NODE_REVISION, local_port: NODE_LOCAL_PORT, vendor_id: NODE_VENDORID,
        }
        PortInfo {
            m_key: PORT_MKEY, gid_prefix: PORT_GID_PREFIX, lid: PORT_LID, sm_lid: PORT_SMLID,
            capability_mask: PORT_CAPMASK, diag_code: PORT_DIAG,
            m_key_lease_period: PORT_MKEY_LEASE, local_port: PORT_LOCAL_PORT,
            link_width_enabled: PORT_LINK_WIDTH_ENABLED,
            link_width_supported: PORT_LINK_WIDTH_SUPPORTED,
            link_width_active: PORT_LINK_WIDTH_ACTIVE,
            link_speed_supported: PORT_LINK_SPEED_SUPPORTED, state: PORT_STATE,
            physical_state: PORT_PHYS_STATE, link_down_default_state: PORT_LINK_DOWN_DEF,
            m_key_protect_bits: PORT_MKEY_PROT_BITS, lmc: PORT_LMC,
            link_speed_active: PORT_LINK_SPEED_ACTIVE, link_speed_enabled: PORT_LINK_SPEED_ENABLED,
            neighbor_mtu: PORT_NEIGHBOR_MTU, sm_sl: PORT_SMSL, vl_cap: PORT_VL_CAP,
            init_type: PORT_INIT_TYPE, vl_high_limit: PORT_VL_HIGH_LIMIT,
            vl_arbitration_high_cap: PORT_VL_ARBITRATION_HIGH_CAP,
            vl_arbitration_low_cap: PORT_VL_ARBITRATION_LOW_CAP,
            init_type_reply: PORT_INIT_TYPE_REPLY, mtu_cap: PORT_MTU_CAP,
            vl_stall_count: PORT_VL_STALL_COUNT, hoq_life: PORT_HOQ_LIFE,
            operational_vls: PORT_OPER_VLS, partition_enforcement_inbound: PORT_PART_EN_INB,
            partition_enforcement_outbound: PORT_PART_EN_OUTB,
            filter_raw_inbound: PORT_FILTER_RAW_INB, filter_raw_outbound: PORT_FILTER_RAW_OUTB,
            m_key_violations: PORT_MKEY_VIOL, p_key_violations: PORT_PKEY_VIOL,
            q_key_violations: PORT_QKEY_VIOL, guid_cap: PORT_GUID_CAP,
            client_reregister: PORT_CLIENT_REREG,
            multicast_p_key_trap_suppression: PORT_MCAST_PKEY_SUPR_ENAB,
            subnet_timeout: PORT_SUBN_TIMEOUT, response_time_value: PORT_RESP_TIME_VAL,
            local_physical_errors: PORT_LOCAL_PHYS_ERR, overrun_errors: PORT_OVERRUN_ERR,
            max_credit_hint: PORT_MAX_CREDIT_HINT, link_round_trip_latency: PORT_LINK_ROUND_TRIP,
            capability_mask2: PORT_CAPMASK2, link_speed_ext_active: PORT_LINK_SPEED_EXT_ACTIVE,
            link_speed_ext_supported: PORT_LINK_SPEED_EXT_SUPPORTED,
            link_speed_ext_enabled: PORT_LINK_SPEED_EXT_ENABLED,
        }
        SwitchInfo {
            linear_fdb_cap: SW_LINEAR_FDB_CAP, random_fdb_cap: SW_RANDOM_FDB_CAP,
            multicast_fdb_cap: SW_MCAST_FDB_CAP, linear_fdb_top: SW_LINEAR_FDB_TOP,
            default_port: SW_DEF_PORT, default_multicast_primary_port: SW_DEF_MCAST_PRIM,
            default_multicast_not_primary_port: SW_DEF_MCAST_NOT_PRIM, life_time: SW_LIFE_TIME,
            port_state_change: SW_STATE_CHANGE, optimized_sl_to_vl_mapping: SW_OPT_SLTOVL_MAPPING,
            lids_per_port: SW_LIDS_PER_PORT, partition_enforcement_cap: SW_PARTITION_ENFORCE_CAP,
            inbound_enforcement_cap: SW_PARTITION_ENF_INB,
            outbound_enforcement_cap: SW_PARTITION_ENF_OUTB,
            filter_raw_inbound_cap: SW_FILTER_RAW_INB, filter_raw_outbound_cap: SW_FILTER_RAW_OUTB,
            enhanced_port0: SW_ENHANCED_PORT0, multicast_fdb_top: SW_MCAST_FDB_TOP,
        }
        SmInfo {
            guid: SMINFO_GUID, sm_key: SMINFO_KEY, activity_count: SMINFO_ACT,
            priority: SMINFO_PRIO, state: SMINFO_STATE,
        }
        MlnxExtPortInfo {
            state_change_enable: MLNX_EXT_PORT_STATE_CHG_ENABLE,
            link_speed_supported: MLNX_EXT_PORT_LINK_SPEED_SUPPORTED,
            link_speed_enabled: MLNX_EXT_PORT_LINK_SPEED_ENABLED,
            link_speed_active: MLNX_EXT_PORT_LINK_SPEED_ACTIVE,
        }
        ClassPortInfo {
            base_version: CPI_BASEVER, class_version: CPI_CLASSVER, capability_mask: CPI_CAPMASK,
            capability_mask2: CPI_CAPMASK2, response_time_value: CPI_RESP_TIME_VALUE,
            redirect_gid: CPI_REDIRECT_GID, redirect_traffic_class: CPI_REDIRECT_TC,
            redirect_sl: CPI_REDIRECT_SL, redirect_flow_label: CPI_REDIRECT_FL,
            redirect_lid: CPI_REDIRECT_LID, redirect_p_key: CPI_REDIRECT_PKEY,
            redirect_qp: CPI_REDIRECT_QP, redirect_q_key: CPI_REDIRECT_QKEY, trap_gid: CPI_TRAP_GID,
            trap_traffic_class: CPI_TRAP_TC, trap_sl: CPI_TRAP_SL, trap_flow_label: CPI_TRAP_FL,
            trap_lid: CPI_TRAP_LID, trap_p_key: CPI_TRAP_PKEY, trap_hop_limit: CPI_TRAP_HL,
            trap_qp: CPI_TRAP_QP, trap_q_key: CPI_TRAP_QKEY,
        }
        Notice {
            is_generic: NOTICE_IS_GENERIC, notice_type: NOTICE_TYPE, producer_type: NOTICE_PRODUCER,
            trap_number: NOTICE_TRAP_NUMBER, issuer_lid: NOTICE_ISSUER_LID, toggle: NOTICE_TOGGLE,
            count: NOTICE_COUNT, details: NOTICE_DATA_DETAILS,
        }
        PortCounters {
            port_select: PC_PORT_SELECT, counter_select: PC_COUNTER_SELECT,
            counter_select2: PC_COUNTER_SELECT2, symbol_errors: PC_ERR_SYM,
            link_error_recoveries: PC_LINK_RECOVERS, link_downed: PC_LINK_DOWNED,
            rcv_errors: PC_ERR_RCV, rcv_remote_physical_errors: PC_ERR_PHYSRCV,
            rcv_switch_relay_errors: PC_ERR_SWITCH_REL, xmit_discards: PC_XMT_DISCARDS,
            xmit_constraint_errors: PC_ERR_XMTCONSTR, rcv_constraint_errors: PC_ERR_RCVCONSTR,
            local_link_integrity_errors: PC_ERR_LOCALINTEG,
            excessive_buffer_overruns: PC_ERR_EXCESS_OVR, vl15_dropped: PC_VL15_DROPPED,
            xmit_data: PC_XMT_BYTES, rcv_data: PC_RCV_BYTES, xmit_packets: PC_XMT_PKTS,
            rcv_packets: PC_RCV_PKTS, xmit_wait: PC_XMT_WAIT,
        }
        PortCountersExtended {
            port_select: PC_EXT_PORT_SELECT, counter_select: PC_EXT_COUNTER_SELECT,
            counter_select2: PC_EXT_COUNTER_SELECT2, xmit_data: PC_EXT_XMT_BYTES,
            rcv_data: PC_EXT_RCV_BYTES, xmit_packets: PC_EXT_XMT_PKTS, rcv_packets: PC_EXT_RCV_PKTS,
            unicast_xmit_packets: PC_EXT_XMT_UPKTS, unicast_rcv_packets: PC_EXT_RCV_UPKTS,
            multicast_xmit_packets: PC_EXT_XMT_MPKTS, multicast_rcv_packets: PC_EXT_RCV_MPKTS,
            symbol_errors: PC_EXT_ERR_SYM, link_error_recoveries: PC_EXT_LINK_RECOVERS,
            link_downed: PC_EXT_LINK_DOWNED, rcv_errors: PC_EXT_ERR_RCV,
            rcv_remote_physical_errors: PC_EXT_ERR_PHYSRCV,
            rcv_switch_relay_errors: PC_EXT_ERR_SWITCH_REL, xmit_discards: PC_EXT_XMT_DISCARDS,
            xmit_constraint_errors: PC_EXT_ERR_XMTCONSTR,
            rcv_constraint_errors: PC_EXT_ERR_RCVCONSTR,
            local_link_integrity_errors: PC_EXT_ERR_LOCALINTEG,
            excessive_buffer_overruns: PC_EXT_ERR_EXCESS_OVR, vl15_dropped: PC_EXT_VL15_DROPPED,
            xmit_wait: PC_EXT_XMT_WAIT, qp1_dropped: PC_EXT_QP1_DROP,
        }
    }
    peer.field("GI_GUID5", |block: &GuidInfo| block.get(5));
    let start = |path: &[u8]| *path.first_chunk::<54>().unwrap();
    peer.field("DRSMP_PATH", |route: &DirectedRoute| {
        start(route.initial_path())
    });
    peer.field("DRSMP_RPATH", |route: &DirectedRoute| {
        start(route.return_path())
    });
    peer.run("infiniband/mad.h", "libibmad-dev", &["-libmad"]);
}

#[test]
fn counters_have_the_names_and_places_that_libibmad_gives_them() {
    let mut peer = Comparison::new();
    let by_name = |name: &str, from: &str, print: &str| {
        let find = format!("while (strcmp(mad_field_name(f), \"{name}\")) f++");
        format!("int f = IB_PC_{from}_F; {find}; {print}(f)")
    };
    for &counter in Counter::ALL {
        let extended = |all: &PortCountersExtended| all.values()[counter.index()];
        peer.expect(&by_name(counter.name(), "EXT_FIRST", "FIELD64"), extended);
        // libibmad 44 puts the narrow QP1Dropped on top of VL15Dropped. OpenSM has it right.
        if counter.narrow_max().is_some() && counter != Counter::Qp1Dropped {
            let narrow = |all: &PortCounters| all.values()[counter.index()];
            peer.expect(&by_name(counter.name(), "FIRST", "FIELD"), narrow);
        }
    }
    peer.run("infiniband/mad.h", "libibmad-dev", &["-libmad"]);
}

#[test]
fn the_other_fields_read_as_in_the_headers_of_opensm() {
    let mut peer = Comparison::new();
    let number =
        |order: &str, kind: &str, field: &str| format!("NUMBER({order}(AS(ib_{kind}_t)->{field}))");
    let inform = |order, field| number(order, "inform_info", field);
    let queue = "be32toh(AS(ib_inform_info_t)->g_or_v.generic.qpn_resp_time_val)";
    peer.expect("hex(&AS(ib_inform_info_t)->gid, 16)", InformInfo::gid);
    peer.expect(
        &inform("be16toh", "lid_range_begin"),
        InformInfo::lid_range_begin,
    );
    peer.expect(
        &inform("be16toh", "lid_range_end"),
        InformInfo::lid_range_end,
    );
    peer.expect(&inform("", "is_generic"), InformInfo::is_generic);
    peer.expect(&inform("", "subscribe"), InformInfo::subscribe);
    peer.expect(&inform("be16toh", "trap_type"), InformInfo::notice_type);
    peer.expect(
        &inform("be16toh", "g_or_v.generic.trap_num"),
        InformInfo::trap_number,
    );
    peer.expect(&format!("NUMBER({queue} >> 8)"), InformInfo::qpn);
    peer.expect(
        &format!("NUMBER({queue} & 31)"),
        InformInfo::response_time_value,
    );
    peer.expect(
        "NUMBER(be32toh(ib_inform_info_get_prod_type((void *)b)))",
        InformInfo::producer_type,
    );

    let as_trap = |notice: &Notice, number| {
        let mut trap = Notice::generic(0, 0, number, Lid(0));
        trap.set_details(notice.details());
        trap
    };
    peer.expect(
        "hex(&AS(ib_mad_notice_attr_t)->issuer_gid, 16)",
        Notice::issuer_gid,
    );
    peer.expect(
        "hex(&AS(ib_mad_notice_attr_t)->data_details.ntc_64_67.gid, 16)",
        |notice| as_trap(notice, 65).subject_gid().unwrap(),
    );
    for (trap, field) in [
        (128, "128.sw_lid"),
        (130, "129_131.lid"),
        (144, "144.lid"),
        (256, "256.lid"),
    ] {
        let theirs = number(
            "be16toh",
            "mad_notice_attr",
            &format!("data_details.ntc_{field}"),
        );
        peer.expect(&theirs, |notice| {
            as_trap(notice, trap).subject_lid().unwrap()
        });
    }

    let dropped = number("be16toh", "port_counters", "qp1_dropped");
    peer.expect(&dropped, PortCounters::qp1_dropped);
    peer.expect(&dropped, |all: &PortCounters| {
        all.get(Counter::Qp1Dropped).unwrap()
    });
    peer.expect(
        &number("be16toh", "pkey_table", "pkey_entry[31]"),
        |block: &PKeyBlock| block.get(31),
    );
    for level in [6, 7] {
        let theirs = format!("NUMBER(ib_slvl_table_get((void *)b, {level}))");
        peer.expect(&theirs, |table: &SlToVlTable| table.get(level));
    }
    let entry = |field| number("", "vl_arb_table", field);
    peer.expect(
        &entry("vl_entry[9].vl & 15"),
        |block: &VlArbitrationBlock| block.get(9).0,
    );
    peer.expect(
        &entry("vl_entry[9].weight"),
        |block: &VlArbitrationBlock| block.get(9).1,
    );
    peer.run(
        "infiniband/iba/ib_types.h",
        "libopensm-dev",
        &["-I/usr/include/infiniband"],
    );
}
