//! Subscriptions bring each event once, and end when they are dropped.

use std::sync::mpsc;

use madrigal::wire::*;
use madrigal::*;

use crate::{FIRST_LEAF, PATIENCE, client_on, connect, fabric};

pub fn gid_of(sa: &SaClient, host: u16) -> Gid {
    sa.path(Lid(2), Lid(host)).unwrap().unwrap().dgid()
}

pub fn next(subscription: &mut Subscription) -> Notice {
    subscription
        .next_timeout(PATIENCE)
        .unwrap()
        .expect("a notice")
}

fn subscriptions(sa: &SaClient) -> usize {
    sa.table(&InformInfoRecord::query()).unwrap().len()
}

#[test]
fn a_link_going_down_and_up_is_reported() {
    let simulator = fabric();
    let sa = connect(&simulator);
    let gid = gid_of(&sa, 7);
    let mut all = sa.subscribe(&[InformInfo::all_generic()]).unwrap();
    let mut take_two = || {
        let notices = all.iter_timeout(PATIENCE).take(2).map(Result::unwrap);
        let mut seen: Vec<_> = notices
            .map(|n| (n.trap_number(), n.subject_gid(), n.subject_lid()))
            .collect();
        seen.sort();
        seen
    };
    simulator.link_down(Lid(7), 1).unwrap();
    assert_eq!(
        take_two(),
        [(65, Some(gid), None), (128, None, Some(FIRST_LEAF))]
    );
    simulator.link_up(Lid(7), 1).unwrap();
    assert_eq!(
        take_two(),
        [(64, Some(gid), None), (128, None, Some(FIRST_LEAF))]
    );
}

#[test]
fn a_subscription_brings_only_what_it_covers() {
    let simulator = fabric();
    let sa = connect(&simulator);
    let mut returns = sa
        .subscribe(&[InformInfo::trap(Notice::GID_IN_SERVICE)])
        .unwrap();
    let mut second_leaf = InformInfo::all_generic();
    second_leaf.set_lid_range_begin(Lid(FIRST_LEAF.0 + 1));
    let mut second_leaf = sa.subscribe(&[second_leaf]).unwrap();
    for host in [7, 20] {
        simulator.link_down(Lid(host), 1).unwrap();
    }
    simulator.link_up(Lid(7), 1).unwrap();
    assert_eq!(next(&mut returns).subject_gid(), Some(gid_of(&sa, 7)));
    assert_eq!(next(&mut second_leaf).issuer_lid(), Lid(FIRST_LEAF.0 + 1));
}

#[test]
fn equal_subscriptions_share_one_until_the_last_is_dropped() {
    let simulator = fabric();
    let client = client_on(&simulator, 2, Options::default());
    let [one, other] = [(); 2].map(|()| SaClient::new(&client).unwrap());
    let interest = [InformInfo::trap(Notice::GID_OUT_OF_SERVICE)];
    let (first, mut second) = (
        one.subscribe(&interest).unwrap(),
        other.subscribe(&interest).unwrap(),
    );
    assert_eq!(subscriptions(&one), 1);
    drop(first);
    simulator.link_down(Lid(7), 1).unwrap();
    assert_eq!(next(&mut second).trap_number(), 65);
    second.renew().unwrap();
    assert_eq!(subscriptions(&one), 1);
    drop(second);
    assert_eq!(subscriptions(&one), 0);
}

#[test]
fn overlapping_subscriptions_bring_each_event_once() {
    let simulator = fabric();
    let sa = connect(&simulator);
    let mut from_manager = InformInfo::all_generic();
    from_manager.set_lid_range_begin(Lid(1));
    let mut both = sa.subscribe(&[from_manager, InformInfo::trap(65)]).unwrap();
    assert_eq!(subscriptions(&sa), 2);
    for host in 7..10 {
        let gid = gid_of(&sa, host);
        simulator.link_down(Lid(host), 1).unwrap();
        assert_eq!(next(&mut both).subject_gid(), Some(gid));
    }
    both.unsubscribe().unwrap();
    assert_eq!(subscriptions(&sa), 0);
}

#[test]
fn a_report_is_repeated_until_it_is_answered_and_not_for_ever() {
    let simulator = Simulator::builder()
        .virtual_time()
        .start("fat-tree:8")
        .unwrap();
    let client = client_on(&simulator, 2, Options::default());
    let (sender, reports) = mpsc::channel();
    let registrar = client.gsi().register(Class::SUBNET_ADMIN).reports();
    let _registration = registrar.on_receive(move |report| {
        _ = sender.send(report.clone());
        Disposition::Kept
    });
    let mut mad = Mad::new(Class::SUBNET_ADMIN, Method::SET, AttributeId::INFORM_INFO);
    *mad.data_as_mut() = InformInfo::trap(65);
    client.request(&Request::new(Lid(1), mad)).unwrap();

    let mut tids = Vec::new();
    for host in [7, 8] {
        simulator.link_down(Lid(host), 1).unwrap();
        simulator.sleep(PATIENCE);
        tids.extend((0..20).map(|_| reports.recv_timeout(PATIENCE).unwrap().mad().tid()));
    }
    assert_ne!(tids[0], tids[20]);
    assert_eq!(tids, [[tids[0]; 20], [tids[20]; 20]].concat());
}

#[test]
fn later_clients_of_the_dispatcher_see_the_report_unchanged() {
    let simulator = fabric();
    let client = client_on(&simulator, 2, Options::default());
    let _subscription = SaClient::new(&client)
        .unwrap()
        .subscribe(&[InformInfo::trap(65)])
        .unwrap();
    let (sender, methods) = mpsc::channel();
    let registrar = client.gsi().register(Class::SUBNET_ADMIN).reports();
    let _registration = registrar.on_receive(move |report| {
        _ = sender.send(report.mad().method());
        Disposition::Completed
    });
    simulator.link_down(Lid(7), 1).unwrap();
    assert_eq!(methods.recv_timeout(PATIENCE), Ok(Method::REPORT));
}

#[test]
fn a_removed_device_ends_the_stream_with_its_error() {
    let simulator = fabric();
    let subscription = connect(&simulator)
        .subscribe(&[InformInfo::trap(64)])
        .unwrap();
    simulator.remove_device(Lid(2)).unwrap();
    let items: Vec<_> = subscription.collect();
    assert!(matches!(items[..], [Err(SaError::Port(_))]), "{items:?}");
}

#[tokio::test]
async fn a_task_is_woken_by_a_notice() {
    let simulator = fabric();
    let mut subscription = connect(&simulator)
        .subscribe(&[InformInfo::trap(65)])
        .unwrap();
    let listener = tokio::spawn(async move { subscription.next_async().await });
    tokio::task::yield_now().await;
    simulator.link_down(Lid(7), 1).unwrap();
    let notice = tokio::time::timeout(PATIENCE, listener)
        .await
        .unwrap()
        .unwrap();
    assert_eq!(notice.unwrap().trap_number(), 65);
}
