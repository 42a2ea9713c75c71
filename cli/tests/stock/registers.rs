//! NVIDIA's `mstreg` and `mstlink` read from the simulator what `madrigal show` reads.

use std::collections::HashMap;
use std::path::PathBuf;

use madrigal_test_support::{repository, skip};
use serde_json::Value;

use crate::fabric::{Fabric, Running};

const TOPOLOGY: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cli/modern.topo");

struct Lab {
    fabric: Fabric,
    tools: PathBuf,
}

impl Lab {
    /// With the tools in the folder that `MADRIGAL_MSTFLINT` names, or else in `target/mstflint`.
    fn start() -> Option<Lab> {
        let named = std::env::var_os("MADRIGAL_MSTFLINT").map(PathBuf::from);
        let folder = named.unwrap_or_else(|| repository().join("target/mstflint"));
        if !folder.join("bin/mstlink").is_file() {
            skip(&format!(
                "it needs `qa/install-mstflint {}`",
                folder.display()
            ));
            return None;
        }
        Some(Lab {
            fabric: Fabric::start(&[TOPOLOGY]),
            tools: folder.join("bin"),
        })
    }

    fn run(&self, line: &str) -> String {
        let mut words = line.split_whitespace();
        let mut command = self.fabric.command(self.tools.join(words.next().unwrap()));
        Running::start(command.args(words)).succeed()
    }

    fn plant(&self, place: &str, facts: &[(&str, &str)]) {
        for (name, value) in facts {
            self.fabric
                .run(&format!("madrigal sim ctl set-fact {place} {name} {value}"));
        }
    }

    fn show(&self, place: &str) -> Value {
        let shown = self.fabric.run(&format!("madrigal show {place} --json"));
        serde_json::from_str::<Value>(&shown).unwrap()["facts"].take()
    }

    /// The words of the fields of a register whose names begin with `field`.
    fn words(&self, device: &str, register: &str, field: &str) -> Vec<u32> {
        let table = self.run(&format!("mstreg -d {device} --get --reg_name {register}"));
        let rows = table.lines().filter_map(|line| line.split_once("| 0x"));
        let rows = rows.filter(|(name, _)| name.trim().split('[').next() == Some(field));
        rows.map(|(_, value)| u32::from_str_radix(value.trim(), 16).unwrap())
            .collect()
    }

    fn text(&self, device: &str, register: &str, field: &str) -> String {
        let bytes = self
            .words(device, register, field)
            .into_iter()
            .flat_map(u32::to_be_bytes);
        bytes
            .take_while(|&byte| byte != 0)
            .map(char::from)
            .collect()
    }
}

const CHIP: &str = "MTMP -i sensor_index=0,slot_index=0,asic_index=0,ig=0,i=0";

/// The numbers that a text such as `-1.500,0.249 [-10..6]` begins with.
fn numbers(text: &Value) -> Vec<f64> {
    let first = text.as_str().unwrap().split(' ').next().unwrap();
    first.split(',').map(|it| it.parse().unwrap()).collect()
}

#[test]
fn mstreg_and_mstlink_print_what_show_prints() {
    let Some(lab) = Lab::start() else { return };
    let devices = [
        (
            "hdr",
            3,
            "lid-10",
            "-p 3",
            13,
            "LL-FEC - (271,257) + PLR",
            "RS(271,257) with PLR",
            2,
            "Hi_SER_or_Hi_BER",
            "high bit error rate",
        ),
        (
            "ndr",
            9,
            "lid-11",
            "-p 5/1",
            7,
            "Standard_RS-FEC - (544,514)",
            "RS(544,514)",
            5,
            "FEC_sync_loss",
            "FEC sync lost",
        ),
        (
            "gpu",
            1,
            "lid-2",
            "",
            12,
            "RS-FEC - (544,514) + PLR",
            "RS(544,514) with PLR",
            23,
            "Cable_was_unplugged",
            "cable unplugged",
        ),
    ];
    for (
        index,
        (node, port, device, label, fec, their_fec, our_fec, reason, their_reason, our_reason),
    ) in devices.into_iter().enumerate()
    {
        let (serial, cable, place) = (
            format!("MT2{index}X09"),
            format!("CB{index}VS"),
            format!("{node} {port}"),
        );
        let degrees = 61.5 + index as f64;
        lab.plant(
            &format!("{node} 0"),
            &[
                ("serial", &serial),
                ("part_number", "MQM-X"),
                ("temperature_celsius", &degrees.to_string()),
            ],
        );
        lab.plant(
            &place,
            &[
                ("cable_vendor", "Acme"),
                ("cable_part_number", "MFS1S00"),
                ("cable_serial", &cable),
                ("cable_length_metres", "15"),
                ("cable_temperature_celsius", "47"),
                ("rx_power_dbm", "-1.5,-7.2,0.25,-3"),
                ("tx_power_dbm", "1.25"),
                ("raw_ber", "3e-7"),
                ("effective_ber", "15e-11"),
                ("symbol_ber", "2e-13"),
                ("fec", &fec.to_string()),
                ("last_down_reason", &reason.to_string()),
                ("retransmissions", "77"),
            ],
        );
        let ours = lab.show(&place);
        assert_eq!(
            (&ours["serial"], &ours["cable_serial"]),
            (&serial.into(), &cable.into())
        );
        assert_eq!(ours["serial"], lab.text(device, "MSGI", "serial_number"));
        assert_eq!(ours["part_number"], lab.text(device, "MSGI", "part_number"));
        // It has a field for each byte, in the order of a word's bits.
        let psid = lab.words(device, "MGIR", "psid");
        let psid = psid
            .chunks(4)
            .flat_map(|word| word.iter().rev())
            .take_while(|&&it| it != 0);
        assert_eq!(
            ours["psid"],
            String::from_iter(psid.map(|&it| char::from(it as u8)))
        );
        assert_eq!(
            ours["uptime_seconds"],
            lab.words(device, "MGIR", "uptime")[0]
        );
        assert_eq!(ours["temperature_celsius"], degrees);
        assert_eq!(
            f64::from(lab.words(device, CHIP, "temperature")[0]) / 8.0,
            degrees
        );

        let theirs: Value =
            serde_json::from_str(&lab.run(&format!("mstlink -d {device} {label} -m -c --json")))
                .unwrap();
        let theirs = &theirs["result"]["output"];
        let (module, errors) = (
            &theirs["Module Info"],
            &theirs["Physical Counters and BER Info"],
        );
        for (fact, field) in [
            ("cable_vendor", "Vendor Name"),
            ("cable_part_number", "Vendor Part Number"),
            ("cable_serial", "Vendor Serial Number"),
        ] {
            assert_eq!(ours[fact], module[field], "{node}");
        }
        for (fact, field, planted) in [
            (
                "cable_length_metres",
                &module["Transfer Distance [m]"],
                15.0,
            ),
            (
                "cable_temperature_celsius",
                &module["Temperature [C]"],
                47.0,
            ),
            ("raw_ber", &errors["Raw Physical BER"], 3e-7),
            ("effective_ber", &errors["Effective Physical BER"], 15e-11),
            ("symbol_ber", &errors["Symbol BER"], 2e-13),
        ] {
            assert_eq!(
                (ours[fact].as_f64(), numbers(field)),
                (Some(planted), vec![planted]),
                "{fact}"
            );
        }
        for (fact, field, planted) in [
            ("rx_power_dbm", "Rx", [-1.5, -7.2, 0.25, -3.0]),
            ("tx_power_dbm", "Tx", [1.25; 4]),
        ] {
            let theirs = numbers(&module[format!("{field} Power Current [dBm]")]);
            assert_eq!((theirs.len(), ours[fact].as_array().unwrap().len()), (4, 4));
            for (lane, planted) in planted.into_iter().enumerate() {
                assert!(
                    (ours[fact][lane].as_f64().unwrap() - theirs[lane]).abs() < 0.006,
                    "{fact}: {theirs:?}"
                );
                assert!((planted - theirs[lane]).abs() < 0.02, "{fact}: {theirs:?}");
            }
        }
        assert_eq!(ours["rx_power_levels_dbm"], serde_json::json!([-10.0, 6.0]));
        assert!(
            module["Rx Power Current [dBm]"]
                .as_str()
                .unwrap()
                .ends_with("[-10..6]")
        );
        assert_eq!(
            (&ours["fec"], &theirs["Operational Info"]["FEC"]),
            (&our_fec.into(), &their_fec.into())
        );
        assert_eq!(ours["label"].as_str(), label.strip_prefix("-p "));

        lab.run(&format!(
            "mstlink -d {device} {label} --amber_collect {node}.csv"
        ));
        let amber = lab.fabric.read(&format!("{node}.csv"));
        let [names, values] = [0, 1].map(|row| amber.lines().nth(row).unwrap().split(','));
        let amber: HashMap<&str, &str> = names.zip(values).collect();
        assert_eq!(
            (
                ours["last_down_reason"].as_str(),
                amber["local_reason_opcode"]
            ),
            (Some(our_reason), their_reason)
        );
        assert_eq!(amber["PlrXmitRetryCodes"], "77");
        assert_eq!(
            ours["retransmissions"].as_u64(),
            our_fec.contains("PLR").then_some(77)
        );
    }
}

#[test]
fn mstreg_reads_the_fans_and_the_labels_that_show_reads() {
    let Some(lab) = Lab::start() else { return };
    lab.plant("ndr 0", &[("fan_rpm", "5000,900,5200")]);
    let ours = lab.show("ndr");
    assert_eq!(ours["fans"], serde_json::json!(["ok", "too slow", "ok"]));
    assert_eq!(lab.words("lid-11", "MFCR", "tacho_active"), [0b1110]);
    assert_eq!(lab.words("lid-11", "FORE", "fan_under_limit"), [0b0100]);
    assert_eq!(lab.words("lid-11", "MFSM -i tacho=2", "rpm"), [900]);
    assert_eq!(ours["fan_rpm"][1], 900);
    // Port 6 is local port 119 there.
    assert_eq!(
        lab.words("lid-11", "PLIB -i local_port=119,lp_msb=0", "ib_port"),
        [6]
    );
    let part = |field| lab.words("lid-11", "PLLP -i local_port=119,lp_msb=0", field)[0];
    assert_eq!(
        lab.show("ndr 6")["label"],
        format!("{}/{}", part("label_port"), part("ipil_num"))
    );
}

#[test]
fn mstreg_reads_by_each_of_the_three_transports() {
    let Some(lab) = Lab::start() else { return };
    lab.plant("hdr 0", &[("temperature_celsius", "50")]);
    // By directed route it has only SMPs, and by LID it prefers the vendor's TLV to blocks.
    assert_eq!(lab.words("ibdr-0.1", CHIP, "temperature"), [400]);
    lab.fabric.run("madrigal sim ctl withhold hdr smp-tlv");
    lab.fabric.run("madrigal sim ctl withhold hdr vendor-tlv");
    assert_eq!(lab.words("lid-10", CHIP, "temperature"), [400]);
    lab.plant("ndr 0", &[("temperature_celsius", "51")]);
    lab.fabric.run("madrigal sim ctl withhold ndr blocks");
    assert_eq!(lab.words("lid-11", CHIP, "temperature"), [408]);
}
