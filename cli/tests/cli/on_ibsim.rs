//! The sweeps against ibsim and the stock tools, none of which we wrote.

use madrigal_test_support::{Ibsim, OpenSm, have_program};

use crate::support::{BINARY, SITE, records};
use crate::{Run, madrigal};

fn ibsim_of_our_discovery(source: &str, opensm: OpenSm) -> Option<(Ibsim, String)> {
    let ours = madrigal(&["--sim", source, "discover"]).done().stdout;
    have_program("ibnetdiscover", "infiniband-diags").then_some(())?;
    Some((Ibsim::start_or_skip(&ours, opensm)?, ours))
}

#[test]
fn ibsim_loads_our_output_and_both_discoveries_of_it_agree() {
    for source in [SITE, "fat-tree:100"] {
        let Some((ibsim, ours)) = ibsim_of_our_discovery(source, OpenSm::Absent) else {
            return;
        };
        let theirs = Run::of(&mut ibsim.command("ibnetdiscover")).done().stdout;
        assert_eq!(records(&theirs), records(&ours));
        let again = Run::of(ibsim.command(BINARY).arg("discover")).done().stdout;
        assert_eq!(records(&again), records(&theirs));
    }
}

#[test]
fn counters_agree_with_perfquery_and_inventory_reports_the_missing_agents() {
    let Some((ibsim, _)) = ibsim_of_our_discovery(SITE, OpenSm::Once) else {
        return;
    };
    let rows = Run::of(ibsim.command(BINARY).args(["counters", "--json"]))
        .done()
        .json_lines();
    assert_eq!(rows.len(), 10);
    // ibsim counts the MADs themselves, so perfquery sees a few more.
    let row = rows.iter().find(|row| row["lid"] == 6).unwrap();
    let theirs = Run::of(ibsim.command("perfquery").args(["-x", "6", "2"]))
        .done()
        .stdout;
    let value = |name: &str| -> u64 {
        let line = theirs
            .lines()
            .find_map(|line| line.strip_prefix(name)?.strip_prefix(':'));
        line.unwrap().trim_start_matches('.').parse().unwrap()
    };
    for name in ["PortRcvPkts", "PortRcvData", "PortXmitPkts", "PortXmitData"] {
        let (ours, theirs) = (row["counters"][name].as_u64().unwrap(), value(name));
        let mad = if name.ends_with("Data") { 72 } else { 1 };
        assert!(
            ours > 0 && (ours..=ours + 4 * mad).contains(&theirs),
            "{name}: {ours}, {theirs}"
        );
    }

    let inventory =
        Run::of(
            ibsim
                .command(BINARY)
                .args(["inventory", "--json", "--timeout", "200"]),
        )
        .exited(3);
    let rows = inventory.json_lines();
    assert!(
        rows.len() == 4
            && rows
                .iter()
                .all(|row| row["error"].is_string() && row["guid"].is_string())
    );
}
