//! Subscribes to the subnet administrator's reports, and prints them while a cable is pulled.
//!
//! It runs on a simulated fabric. On a real one, take the port from `Provider::local()`.

use std::error::Error;
use std::time::Duration;

use madrigal::wire::{InformInfo, Notice};
use madrigal::{Gsi, Lid, SaClient, Simulator, Subscription};

fn main() -> Result<(), Box<dyn Error>> {
    let fabric = Simulator::start("fat-tree:16")?;
    let client = Gsi::open(&fabric.port()?)?.client()?;
    let mut notices = SaClient::new(&client)?.subscribe(&[InformInfo::all_generic()])?;

    fabric.link_down(Lid(7), 1)?;
    print_until(&mut notices, Notice::GID_OUT_OF_SERVICE)?;
    fabric.link_up(Lid(7), 1)?;
    print_until(&mut notices, Notice::GID_IN_SERVICE)
}

/// Prints notices as they come, until both the switch's trap and `of_port` have.
fn print_until(notices: &mut Subscription, of_port: u16) -> Result<(), Box<dyn Error>> {
    let mut awaited = vec![Notice::LINK_STATE_CHANGED, of_port];
    while !awaited.is_empty() {
        let notice = notices
            .next_timeout(Duration::from_secs(10))?
            .ok_or("no report came")?;
        let trap = notice.trap_number();
        match (trap, notice.subject_gid()) {
            (Notice::GID_IN_SERVICE, Some(gid)) => println!("port {gid} is in service"),
            (Notice::GID_OUT_OF_SERVICE, Some(gid)) => println!("port {gid} is out of service"),
            (Notice::LINK_STATE_CHANGED, _) => {
                println!("a link of switch {} changed", notice.issuer_lid())
            }
            _ => println!("trap {trap} from LID {}", notice.issuer_lid()),
        }
        awaited.retain(|&other| other != trap);
    }
    Ok(())
}
