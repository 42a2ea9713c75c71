//! The exchanges again, by the bypass driver. Each test also proves which way the MADs went.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use anyhow::{Result, ensure};
use madrigal::verbs::{AddressVector, Capacity, SendRequest, Transport};
use madrigal::{Address, Class, Client, Disposition, DriverChoice, Gsi};
use nix::unistd::geteuid;

use super::exchanges::{Check, READS, WRITES, counters_request, serve};
use super::removal::check_removal_under_load;
use crate::{Holdings, Lab, Process, Role, Suite, say, skip, tests, wait_for_end};

pub const SUITE: Suite = Suite {
    name: "bypass",
    tests: tests![
        reads_from_an_agent_on_umad: [Peer, Verbs],
        writes_to_an_agent_on_umad: [Peer, Verbs, Writes],
        reads_after_a_redirect: [Peer, Verbs],
        writes_after_a_redirect: [Peer, Verbs, Writes],
        umad_follows_a_redirect: [Peer, Verbs],
        auto_moves_over_after_its_probe: [Peer, Verbs],
        a_requester_outlives_the_queue_pair_that_it_was_sent_to: [Peer, Verbs],
        datagrams_of_other_lengths_harm_no_agent: [Peer, Verbs],
        an_unprivileged_user_gets_umad_or_the_remedy: [Peer, Verbs],
        a_removal_under_load_reaches_every_waiter: [Peer, Verbs, Removal],
    ],
    roles: &[AGENTS, UNPRIVILEGED],
    rows: &[],
};

const REDIRECT: &str = "redirect";
const CLASSES: [Class; 3] = [Class::BASEBOARD, Class::VENDOR_0A, Class::PERFORMANCE];

/// Serves by umad, or with [`REDIRECT`] by bypass. At its end it prints a [`Tally`].
const AGENTS: Role = Role {
    name: "tallying-agents",
    run: |lab, arguments| {
        let redirects = arguments == [REDIRECT];
        let gsi = match redirects {
            true => open(lab, DriverChoice::Bypass)?,
            false => open(lab, DriverChoice::Umad)?,
        };
        // The sender's queue pair is read from the packet, whatever the drivers believe.
        let from_qp_1 = Arc::new(AtomicU64::new(0));
        let observers = CLASSES.map(|class| {
            let count = Arc::clone(&from_qp_1);
            gsi.register(class).responder().on_receive(move |incoming| {
                count.fetch_add((incoming.source().qp == 1).into(), Ordering::Relaxed);
                Disposition::NotFound
            })
        });
        let _observers = observers.into_iter().collect::<Result<Vec<_>, _>>()?;
        let _agents = serve(&gsi, |it| if redirects { it.redirect() } else { it })?;
        say("ready");
        wait_for_end()?;
        let (all, from_qp_1) = (gsi.statistics(), from_qp_1.load(Ordering::Relaxed));
        let (received, sent) = (all.received_by_bypass, all.sent_by_bypass);
        say(format_args!(
            "{} {from_qp_1} {received} {sent}",
            all.received
        ));
        Ok(())
    },
};

/// What the agents have seen.
#[derive(Debug)]
struct Tally {
    requests: u64,
    from_qp_1: u64,
    received_by_bypass: u64,
    sent_by_bypass: u64,
}

impl Tally {
    fn of(agents: Process) -> Result<Tally> {
        let line = agents.finish()?;
        let numbers = line.split_whitespace().map(str::parse);
        let numbers: Vec<u64> = numbers.collect::<Result<_, _>>()?;
        ensure!(numbers.len() == 4, "the agents said {line:?}");
        Ok(Tally {
            requests: numbers[0],
            from_qp_1: numbers[1],
            received_by_bypass: numbers[2],
            sent_by_bypass: numbers[3],
        })
    }
}

fn open(lab: &Lab, driver: DriverChoice) -> Result<Gsi> {
    let provider = lab.provider().using(driver);
    Ok(Gsi::open_with(&[lab.port_of(&provider)?], lab.options())?)
}

/// Skips the test for a user who cannot have the queue pair.
pub fn require_bypass(lab: &Lab) -> Result<()> {
    let provider = lab.provider().using(DriverChoice::Bypass);
    match provider.check_bypass(&lab.port_of(&provider)?) {
        Err(why) if !lab.is_simulated() && !geteuid().is_root() => Err(skip(why.to_string())),
        checked => Ok(checked?),
    }
}

fn start_agents(lab: &Lab, arguments: &[&str]) -> Result<Process> {
    require_bypass(lab)?;
    lab.start(&AGENTS, arguments)?.ready()
}

fn run_all(checks: &[Check], client: &Client, agent: Address) -> Result<()> {
    checks.iter().try_for_each(|check| check(client, agent))
}

/// The queue pair that answers for the counters.
fn responding_qp(client: &Client, agent: Address) -> Result<u32> {
    Ok(client.request(&counters_request(agent, 1))?.source().qp)
}

/// Runs `checks` by `driver`, against agents that have these arguments.
fn converse(
    lab: &Lab,
    driver: DriverChoice,
    arguments: &[&str],
    checks: &[Check],
) -> Result<Tally> {
    let agents = start_agents(lab, arguments)?;
    let before = Holdings::now()?;
    let (client, agent) = (open(lab, driver)?.client()?, lab.remote()?);
    run_all(checks, &client, agent)?;
    assert_eq!(responding_qp(&client, agent)? == 1, arguments.is_empty());
    let own = client.gsi().statistics();
    let bypassed = (own.sent_by_bypass, own.received_by_bypass);
    match driver {
        DriverChoice::Bypass => assert_eq!(bypassed, (own.sent, own.received)),
        DriverChoice::Umad => assert_eq!(bypassed, (0, 0)),
        _ => assert!(own.received_by_bypass > own.received / 2, "{own:?}"),
    }
    assert_eq!((own.timeouts, own.malformed), (0, 0));
    drop(client);
    before.check_restored()?;
    let tally = Tally::of(agents)?;
    assert_eq!(tally.from_qp_1, own.sent - own.sent_by_bypass);
    eprintln!("{own:?}\n{tally:?}");
    Ok(tally)
}

fn to_umad(lab: &Lab, driver: DriverChoice, checks: &[Check]) -> Result<()> {
    let tally = converse(lab, driver, &[], checks)?;
    assert_eq!((tally.received_by_bypass, tally.sent_by_bypass), (0, 0));
    Ok(())
}

fn redirected(lab: &Lab, driver: DriverChoice, checks: &[Check]) -> Result<()> {
    let tally = converse(lab, driver, &[REDIRECT], checks)?;
    // Only what was in flight before its class's first redirect came to QP 1.
    let redirects = (tally.requests - tally.received_by_bypass) as usize;
    assert!((CLASSES.len()..=2 * CLASSES.len()).contains(&redirects));
    assert_eq!(tally.sent_by_bypass, tally.received_by_bypass);
    Ok(())
}

fn reads_from_an_agent_on_umad(lab: &Lab) -> Result<()> {
    to_umad(lab, DriverChoice::Bypass, &READS)
}

fn writes_to_an_agent_on_umad(lab: &Lab) -> Result<()> {
    to_umad(lab, DriverChoice::Bypass, &WRITES)
}

fn reads_after_a_redirect(lab: &Lab) -> Result<()> {
    redirected(lab, DriverChoice::Bypass, &READS)
}

fn writes_after_a_redirect(lab: &Lab) -> Result<()> {
    redirected(lab, DriverChoice::Bypass, &WRITES)
}

fn umad_follows_a_redirect(lab: &Lab) -> Result<()> {
    redirected(lab, DriverChoice::Umad, &READS)
}

fn auto_moves_over_after_its_probe(lab: &Lab) -> Result<()> {
    to_umad(lab, DriverChoice::Auto, &READS)?;
    redirected(lab, DriverChoice::Auto, &READS)
}

fn a_requester_outlives_the_queue_pair_that_it_was_sent_to(lab: &Lab) -> Result<()> {
    let first = start_agents(lab, &[REDIRECT])?;
    let (client, agent) = (open(lab, DriverChoice::Bypass)?.client()?, lab.remote()?);
    run_all(&READS[2..], &client, agent)?;
    assert_ne!(responding_qp(&client, agent)?, 1);
    first.finish()?;
    let second = lab.start(&AGENTS, &[])?.ready()?;
    let request = counters_request(agent, 1).timeout(Duration::from_millis(200));
    assert_eq!(client.request(&request.retries(50))?.source().qp, 1);
    assert_ne!(Tally::of(second)?.requests, 0);
    Ok(())
}

/// A datagram that is longer than its buffer would stop a queue pair for good.
fn datagrams_of_other_lengths_harm_no_agent(lab: &Lab) -> Result<()> {
    let agents = start_agents(lab, &[REDIRECT])?;
    let (client, agent) = (open(lab, DriverChoice::Umad)?.client()?, lab.remote()?);
    super::exchanges::perf_client(&client, agent)?;
    let qp = responding_qp(&client, agent)?;

    let port = lab.port()?;
    let context = port.device().verbs()?;
    let (domain, queue) = (context.protection_domain()?, context.completion_queue(8)?);
    let pair = domain.queue_pair(Transport::Datagram, Capacity::new(4, 1), &queue, &queue)?;
    pair.activate_datagram(port.number(), 0, Address::GSI_QKEY)?;
    let way = domain.address_handle(&AddressVector::new(port.number(), &agent))?;
    let mtu = context.port_limits(port.number())?.active_mtu as usize;
    // Only the last is a MAD, and its response shows that the others have been seen.
    pair.post_receive(0, domain.buffer(mtu)?)?;
    for length in [64, 260, mtu, 256] {
        let mut buffer = domain.buffer(mtu)?;
        buffer.set(counters_request(agent, 1).mad().bytes());
        buffer.set_len(length);
        pair.post_send(SendRequest::datagram(
            1,
            buffer,
            &way,
            qp,
            Address::GSI_QKEY,
        ))?;
    }
    let mut completions = Vec::new();
    while completions.len() < 5 {
        queue.wait(&mut completions, 5, Duration::from_secs(30))?;
    }
    assert!(completions.iter().all(|completion| completion.is_ok()));
    let tally = Tally::of(agents)?;
    assert_eq!(tally.requests - tally.from_qp_1, 1);
    Ok(())
}

const UNPRIVILEGED: Role = Role {
    name: "unprivileged",
    run: |lab, _| {
        if !lab.is_simulated() && geteuid().is_root() {
            lab.become_nobody()?;
        }
        let Ok(gsi) = open(lab, DriverChoice::Auto) else {
            say("no umad");
            return Ok(());
        };
        run_all(&READS, &gsi.client()?, lab.remote()?)?;
        assert_eq!(gsi.statistics().sent_by_bypass, 0);
        let provider = lab.provider().using(DriverChoice::Auto);
        say(provider.check_bypass(&lab.port_of(&provider)?).unwrap_err());
        say(open(lab, DriverChoice::Bypass).unwrap_err());
        Ok(())
    },
};

fn an_unprivileged_user_gets_umad_or_the_remedy(lab: &Lab) -> Result<()> {
    let agents = lab.start(&AGENTS, &[])?.ready()?;
    let own_lid = lab.local().lid().to_string();
    // As a site's udev rule would.
    let admit = |is_admitted: bool| match (lab.is_simulated(), is_admitted) {
        (true, true) => lab.control(&["deny-raw", &own_lid]).map(drop),
        (true, false) => lab.control(&["restore", &own_lid]).map(drop),
        _ if lab.is_guest() => set_umad_mode(if is_admitted { 0o666 } else { 0o600 }),
        _ => Ok(()),
    };
    admit(true)?;
    let said = lab.start_here(&UNPRIVILEGED, &[]).and_then(Process::finish);
    admit(false)?;
    let said = said?;
    if said.trim() == "no umad" {
        return Err(skip("the user nobody may not open the umad node"));
    }
    eprint!("{said}");
    let has_remedy = |line: &&str| line.contains("CAP_NET_RAW") && line.contains("setcap");
    assert_eq!(said.lines().filter(has_remedy).count(), 2);
    let tally = Tally::of(agents)?;
    assert!(tally.requests > 100 && tally.from_qp_1 == tally.requests);
    Ok(())
}

fn set_umad_mode(mode: u32) -> Result<()> {
    for node in fs::read_dir("/dev/infiniband")? {
        let node = node?;
        if node.file_name().as_encoded_bytes().starts_with(b"umad") {
            fs::set_permissions(node.path(), Permissions::from_mode(mode))?;
        }
    }
    Ok(())
}

fn a_removal_under_load_reaches_every_waiter(lab: &Lab) -> Result<()> {
    check_removal_under_load(lab, lab.provider().using(DriverChoice::Bypass))
}
