//! Finding and opening devices.

use anyhow::{Context, Result, ensure};
use madrigal::wire::PortState;
use madrigal::{DeviceError, Gsi, Guid};

use crate::{Holdings, Lab, Suite, skip, tests, wait_until};

pub const SUITE: Suite = Suite {
    name: "devices",
    tests: tests![
        open_by_guid: [],
        an_unknown_guid_lists_the_known: [],
        closing_leaves_nothing: [],
        an_unprivileged_user_gets_the_remedy: [Kernel, Root],
        stock_programs_connect_the_ends: [Peer, Connected, Ip, Kernel, Stock("rping")],
    ],
    roles: &[],
    rows: &[],
};

fn open_by_guid(lab: &Lab) -> Result<()> {
    let (provider, end) = (lab.provider(), lab.local());
    let listed = provider.devices()?;
    let entry = listed.iter().find(|entry| entry.name == end.device);
    let entry = entry.context("the device is not listed")?;
    assert!(entry.problem.is_none(), "{entry:?}");
    assert_eq!(Some(provider.query_device(end.node_guid())?), entry.info);

    let device = provider.open_device(end.node_guid())?;
    assert_eq!(device.name(), end.device);
    let now = device.port(end.port)?.query()?;
    assert_eq!(now.state, PortState::Active);
    let by_port_guid = provider.open_port(Some(&now.guid.to_string()), None)?;
    assert_eq!(by_port_guid.device().guid(), end.node_guid());
    Ok(())
}

fn an_unknown_guid_lists_the_known(lab: &Lab) -> Result<()> {
    let error = lab.provider().open_device(Guid(1)).unwrap_err();
    assert!(
        matches!(error, DeviceError::UnknownDevice { .. }),
        "{error}"
    );
    let known = lab.local().node_guid().to_string();
    assert!(error.to_string().contains(&known), "{error}");
    Ok(())
}

fn closing_leaves_nothing(lab: &Lab) -> Result<()> {
    let before = Holdings::now()?;
    let client = lab.gsi()?.client()?;
    ensure!(Holdings::now()? != before, "an open port holds nothing");
    drop(client);
    before.check_restored()
}

fn an_unprivileged_user_gets_the_remedy(lab: &Lab) -> Result<()> {
    lab.become_nobody()?;
    let Err(error) = Gsi::open(&lab.port()?) else {
        return Err(skip("this machine lets every user send MADs"));
    };
    let listed = lab.provider().devices()?.into_iter();
    let mut listed = listed.filter(|entry| entry.name == lab.local().device);
    let problem = listed.find_map(|entry| entry.problem);
    for message in [error, problem.context("it is listed as usable")?] {
        let message = message.to_string();
        for part in ["no permission", "/dev/infiniband/umad", "root", "udev rule"] {
            assert!(message.contains(part), "{message}");
        }
    }
    Ok(())
}

/// Nothing of madrigal's takes part: if this fails, the lab is at fault.
fn stock_programs_connect_the_ends(lab: &Lab) -> Result<()> {
    let [own, other] = [lab.local(), lab.peer()?].map(|end| end.ip.unwrap().to_string());
    let server = lab.start_program("rping", &["-s", "-a", &other, "-C", "3", "-V"])?;
    let mut client = lab.program("rping");
    client.args(["-c", "-I", &own, "-a", &other, "-C", "3", "-V"]);
    // The server does not say when it listens.
    wait_until("rping connected", || {
        client.status().is_ok_and(|status| status.success())
    })?;
    server.finish().map(drop)
}
