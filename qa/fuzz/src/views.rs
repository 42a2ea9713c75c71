//! Any 256 bytes, seen as each of the wire's layouts.

use madrigal::Mad;
use madrigal_wire::*;

use crate::assert_printable;

/// Reads every field of each layout.
macro_rules! show {
    ($mad:expr; $($layout:ty),*) => {
        $(assert_printable(format!("{:?}", $mad.attribute::<$layout>()));)*
    };
}

pub fn check(mad: &Mad) {
    show!(mad; NodeInfo, NodeDescription, PortInfo, MlnxExtPortInfo, SwitchInfo, SmInfo,
        PortCounters, PortCountersExtended, GeneralInfo, BKeyInfo);
    assert_printable(format!("{mad:?} {} {:?}", mad.status(), Notice::of(mad)));
    assert_printable(format!("<{}>", mad.attribute::<NodeDescription>().text()));
    assert_printable(format!("<{}>", mad.attribute::<GeneralInfo>().psid_text()));
    let hops = mad.route().hops().unwrap_or_default();
    assert!(hops.len() <= DirectedRoute::MAX_HOPS);

    check_headers(mad);
    check_registers(mad);
    check_record::<NodeRecord>(mad);
    check_record::<PortInfoRecord>(mad);
    check_record::<LinkRecord>(mad);
    check_record::<PathRecord>(mad);
    check_record::<ServiceRecord>(mad);
    check_record::<InformInfoRecord>(mad);
}

fn check_headers(mad: &Mad) {
    let mut copy = *mad;
    RmppHeader::parse(mad).emit(&mut copy);
    copy.set_status(mad.status());
    assert_eq!(copy.bytes(), mad.bytes());
    if matches!(mad.method(), Method::GET | Method::SET | Method::GET_TABLE) {
        copy.make_response(Status::BUSY);
        assert_eq!((copy.kind(), copy.status()), (Kind::Response, Status::BUSY));
        assert_eq!((copy.tid(), copy.data()), (mad.tid(), mad.data()));
    }
}

fn check_registers(mad: &Mad) {
    for attribute in [CrAttribute::Switch, CrAttribute::InfiniHost] {
        let Some(access) = CrAccess::parse(attribute, mad.modifier()) else {
            continue;
        };
        let records: Vec<_> = access.records(CrWords::of(mad)).collect();
        assert_eq!(records.len(), access.count());
        let mut blank = Mad::ZERO;
        access.store(CrWords::of_mut(&mut blank), records.iter().copied());
        assert!(access.records(CrWords::of(&blank)).eq(records));
    }
}

fn check_record<R: Record + PartialEq + std::fmt::Debug>(mad: &Mad) {
    let query = Query::<R>::parse(mad);
    assert_printable(format!("{query:?}"));
    assert!(query.matches(query.record()));
    assert_eq!(Query::parse(&query.to_mad(Method::GET)), query);

    let Ok(records) = parse_table::<R>(mad.sa_header(), mad.data()) else {
        return;
    };
    assert!(size_of_val(&records[..]) <= mad.data().len());
    let (mut header, mut table) = (SaHeader::default(), Vec::new());
    header.set_attribute_offset(R::STRIDE as u16 / 8);
    for record in &records {
        append_record(&mut table, record);
    }
    assert_eq!(parse_table(&header, &table), Ok(records));
}
