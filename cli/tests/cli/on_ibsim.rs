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
