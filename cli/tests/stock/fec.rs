//! The diagnostics read a present-day port's forward error correction.

use madrigal_test_support::have_program;

use crate::fabric::{Fabric, assert_has, field};

/// `rails:2` has the adapters 1 to 16, and its first leaf is 17.
fn rails() -> Option<Fabric> {
    have_program("perfquery", "infiniband-diags").then(|| Fabric::start(&["rails:2"]))
}

#[test]
fn perfquery_reads_and_clears_the_counts_of_the_bit_error_rates() {
    let Some(fabric) = rails() else { return };
    for place in ["17 2", "3 1"] {
        fabric.run(&format!("madrigal sim ctl set-fact {place} raw_ber 2e-9"));
        fabric.run(&format!(
            "madrigal sim ctl set-fact {place} effective_ber 1e-13"
        ));
        let names = [
            "PortFECCorrectedSymbolCtr",
            "FECCorrectableSymbolCtrLane3",
            "FECCorrectableSymbolCtrLane4",
            "PortFECUncorrectableBlockCtr",
        ];
        let read = |options: &str| {
            let printed = fabric.run(&format!("perfquery -T{options} {place}"));
            names.map(|name| field(&printed, name).to_owned())
        };
        assert_eq!(read(" -r"), ["1440000", "360000", "0", "72"]);
        assert_eq!(read(""), ["0"; 4]);
    }
}

#[test]
fn the_mode_is_that_of_the_registers_and_chooses_the_counters() {
    let Some(fabric) = rails() else { return };
    let mode = |query: &str| field(&fabric.run(query), "FECModeActive").to_owned();
    assert_eq!(mode("smpquery pie 17 2"), "4");
    assert_eq!(mode("smpquery -D pie 0"), "4");
    fabric.run("madrigal sim ctl set-fact 17 2 fec RS(271,257)");
    fabric.run("madrigal sim ctl set-fact 17 2 effective_ber 1e-13");
    assert_eq!(mode("smpquery -D pie 0,1 2"), "3");
    let printed = fabric.run("perfquery -T 17 2");
    assert_eq!(field(&printed, "FECUncorrectableBlockCtrLane0"), "18");
    for query in ["smpquery pie 17 99", "perfquery -T 17 99"] {
        assert!(fabric.try_run(query).is_err(), "{query}");
    }
}

#[test]
fn an_old_device_has_neither_attribute() {
    let Some(fabric) = Fabric::small() else {
        return;
    };
    let refusal = fabric.try_run("smpquery pie 41 2").unwrap_err();
    assert_has(&refusal, "not supported");
    assert!(fabric.try_run("perfquery -T 41 2").is_err());
}
