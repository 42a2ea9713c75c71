//! `Provider::from_environment`, in copies of this test that have the variables set.

use std::process::Command;

use madrigal::{Provider, Simulator};
use madrigal_device::driver::OpenRings;

const SNMP_TUNNELLING: u32 = 1 << 17;

/// What a program would find, or why it finds nothing.
fn describe(provider: Result<Provider, madrigal::DeviceError>) -> String {
    let port = provider.and_then(|provider| provider.default_port()?.query());
    port.map_or_else(
        |error| error.to_string(),
        |port| format!("LID {}", port.lid),
    )
}

fn found_with(variables: &[(&str, &str)]) -> String {
    let mut copy = Command::new(std::env::current_exe().unwrap());
    copy.env_clear().env("IS_COPY", "1").arg("--nocapture");
    let output = copy.envs(variables.iter().copied()).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stderr).unwrap().trim().into()
}

#[test]
fn the_environment_chooses_the_fabric() {
    if std::env::var_os("IS_COPY").is_some() {
        eprintln!("{}", describe(Provider::from_environment()));
        // What one provider does to its port, another sees: they are on one fabric.
        if let Ok(port) = Provider::from_environment().and_then(|it| it.default_port()) {
            let rings = port.open_rings().unwrap();
            rings
                .driver
                .set_capabilities(SNMP_TUNNELLING, true)
                .unwrap();
            let again = Provider::from_environment()
                .unwrap()
                .default_port()
                .unwrap();
            assert_ne!(again.query().unwrap().capability_mask & SNMP_TUNNELLING, 0);
        }
        return;
    }
    let folder = tempfile::tempdir().unwrap();
    let socket = folder.path().join("fabric");
    let _daemon = Simulator::builder()
        .socket(&socket)
        .start("fat-tree:8")
        .unwrap();
    let served = ("MADRIGAL_FABRIC", socket.to_str().unwrap());
    let (own, node) = (("MADRIGAL_SIM", "fat-tree:4"), ("MADRIGAL_NODE", "7"));
    assert_eq!(found_with(&[own]), "LID 1");
    assert_eq!(found_with(&[served, node, ("MADRIGAL_SIM", "")]), "LID 7");
    assert!(found_with(&[served, own]).contains("two fabrics"));
    assert!(found_with(&[("MADRIGAL_SIM", "absent.topo")]).contains("absent.topo"));
}
