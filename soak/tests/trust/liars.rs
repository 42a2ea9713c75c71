//! A subnet administrator whose table never ends.

use madrigal::{Class, Disposition, ErrorKind, Incoming, Method, SaClient, SaError};
use madrigal_wire::{RmppHeader, RmppType};

use crate::*;

/// Answers the query with a first segment, and each acknowledgement with a whole window more.
fn send_more(incoming: &mut Incoming) -> Disposition {
    let heard = RmppHeader::parse(incoming.mad());
    let segments = match heard.packet_type {
        _ if !heard.active => 1..=1,
        RmppType::ACK => heard.segment + 1..=heard.length_or_window,
        _ => return Disposition::Completed,
    };
    incoming.mad_mut().set_method(Method::GET_TABLE_RESP);
    for segment in segments {
        let mut header = RmppHeader::new(RmppType::DATA);
        (header.first, header.segment) = (segment == 1, segment);
        header.emit(incoming.mad_mut());
        incoming.reply().unwrap();
    }
    Disposition::Completed
}

#[test]
fn an_endless_table_ends_its_query_with_the_limit_and_the_client_goes_on() {
    let place = Neighbourhood::new();
    let liar = Gsi::open(&place.fabric.port_on(7).unwrap()).unwrap();
    let registrar = liar.register(Class::SUBNET_ADMIN).method(Method::GET_TABLE);
    let _liar = registrar.on_receive(send_more).unwrap();

    let client = attach(&place.socket, patient().rmpp_limits(1 << 20, 4)).unwrap();
    let sa = SaClient::at(&client, Lid(7));
    let Err(SaError::Request(error)) = in_time(move || sa.nodes()) else {
        panic!("the table cannot have ended");
    };
    assert!(matches!(error.kind(), ErrorKind::Rmpp(_)), "{error}");
    assert!(error.to_string().contains("1048576"), "{error}");
    assert_eq!(SaClient::new(&client).unwrap().nodes().unwrap().len(), 39);
}
