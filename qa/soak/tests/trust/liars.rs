//! A subnet administrator whose table never ends.

use madrigal::{Class, Disposition, ErrorKind, Incoming, Method, SaClient, SaError};
use madrigal_wire::{RmppHeader, RmppType};

use crate::*;

/// Answers the query with a first segment, and each acknowledgement by filling the window.
fn send_more(incoming: &mut Incoming, sent: &mut u32) -> Disposition {
    let heard = RmppHeader::parse(incoming.mad());
    let segments = match heard.packet_type {
        _ if !heard.active => 1..=1,
        RmppType::ACK => *sent + 1..=heard.length_or_window,
        _ => return Disposition::Completed,
    };
    incoming.mad_mut().set_method(Method::GET_TABLE_RESP);
    for segment in segments {
        let mut header = RmppHeader::new(RmppType::DATA);
        (header.first, header.segment) = (segment == 1, segment);
        header.emit(incoming.mad_mut());
        incoming.reply().unwrap();
        *sent = segment;
    }
    Disposition::Completed
}

#[test]
fn an_endless_table_ends_its_query_with_the_limit_and_the_client_goes_on() {
    let place = Neighbourhood::new();
    let liar = Gsi::open(&place.fabric.port_on(7).unwrap()).unwrap();
    let registrar = liar.register(Class::SUBNET_ADMIN).method(Method::GET_TABLE);
    let mut sent = 0;
    let answer = move |incoming: &mut Incoming| send_more(incoming, &mut sent);
    let _liar = registrar.on_receive(answer).unwrap();

    let client = attach(&place.socket, patient().rmpp_limits(200_000, 4)).unwrap();
    let sa = SaClient::at(&client, Lid(7));
    let Err(SaError::Request(error)) = in_time(move || sa.nodes()) else {
        panic!("the table cannot have ended");
    };
    assert!(matches!(error.kind(), ErrorKind::Rmpp(_)), "{error}");
    assert!(
        error.to_string().contains("limit of 200000 bytes"),
        "{error}"
    );
    assert_eq!(SaClient::new(&client).unwrap().nodes().unwrap().len(), 39);
}
