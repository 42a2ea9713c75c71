//! Service records are set, found and deleted.

use madrigal::wire::*;
use madrigal::*;

use crate::{client_on, connect, fabric};

pub fn service(id: u64) -> ServiceRecord {
    let name = ServiceName::new(format!("store-{id}")).unwrap();
    let mut record = ServiceRecord::new(id, Gid::new(Gid::DEFAULT_PREFIX, Guid(5)), name);
    record.set_data([id as u8; 64]);
    record
}

#[test]
fn a_service_is_listed_from_its_set_to_its_delete() {
    let sa = connect(&fabric());
    assert_eq!(sa.services().unwrap(), []);
    let services = [1, 2, 3].map(service);
    services
        .iter()
        .for_each(|each| sa.register_service(each).unwrap());
    assert_eq!(sa.services().unwrap(), services);
    assert_eq!(
        sa.get(&ServiceRecord::query().name(services[1].name()))
            .unwrap(),
        Some(services[1])
    );
    sa.unregister_service(&services[1]).unwrap();
    assert_eq!(sa.services().unwrap(), [services[0], services[2]]);
    assert_eq!(
        sa.unregister_service(&services[1]).unwrap_err().status(),
        Some(SaStatus::NoRecords)
    );
}

#[test]
fn a_second_set_replaces_the_record_and_its_key_stays_secret() {
    let sa = connect(&fabric());
    let mut record = service(1);
    sa.register_service(&record).unwrap();
    record.set_data([9; 64]);
    let shown = record;
    record.set_key([7; 16]);
    sa.register_service(&record).unwrap();
    assert_eq!(sa.services().unwrap(), [shown]);
    let by_key = |key| sa.table(&ServiceRecord::query().key(key)).unwrap();
    assert_eq!([by_key([7; 16]), by_key([0; 16])], [vec![shown], vec![]]);
}

#[test]
fn a_lease_runs_down_and_lapses() {
    let simulator = Simulator::builder()
        .virtual_time()
        .start("fat-tree:4")
        .unwrap();
    let sa = connect(&simulator);
    let mut record = service(1);
    record.set_lease(100);
    sa.register_service(&record).unwrap();
    simulator.sleep(std::time::Duration::from_secs(60));
    assert_eq!(sa.services().unwrap()[0].lease(), 40);
    simulator.sleep(std::time::Duration::from_secs(40));
    assert_eq!(sa.services().unwrap(), []);
}

#[test]
fn a_set_must_name_the_service_and_its_port() {
    let client = client_on(&fabric(), 2, Options::default());
    let mad = ServiceRecord::query().service_id(1).to_mad(Method::SET);
    let error = client.request(&Request::new(Lid(1), mad)).unwrap_err();
    assert_eq!(
        SaError::from(error).status(),
        Some(SaStatus::InsufficientComponents)
    );
}
