use madrigal::wire::*;
use madrigal::*;

use crate::{NODE, fabric, install, install_altered};

fn agent() -> VendorAgent {
    VendorAgent::new(0x5a44, Guid(1))
}

#[test]
fn long_blocks_lists_and_masked_writes_read_back_by_either_class_and_attribute() {
    for (class, attribute) in [
        (Class::VENDOR_09, CrAttribute::InfiniHost),
        (Class::VENDOR_0A, CrAttribute::Switch),
    ] {
        let (_sim, client) = fabric();
        let usual = VendorClient::new(&client);
        let cr = usual.clone().with_class(class).with_attribute(attribute);
        let addresses: Vec<u32> = (0..130).map(|index| 0x4_ff00 + 4 * index).collect();

        cr.write_block(NODE, addresses[0], &addresses).unwrap();
        assert_eq!(usual.read_list(NODE, &addresses).unwrap(), addresses);
        let list: Vec<_> = addresses.iter().map(|&at| (at, !at)).collect();
        cr.write_list(NODE, &list).unwrap();
        let masked: Vec<_> = addresses.iter().map(|&at| (at, 0x1234, 0xff00)).collect();
        cr.write_masked(NODE, &masked).unwrap();

        let expected: Vec<_> = addresses.iter().map(|at| !at & !0xff00 | 0x1200).collect();
        assert_eq!(usual.read_block(NODE, addresses[0], 130).unwrap(), expected);
        assert_eq!(usual.read(Lid(NODE.0 + 1), addresses[0]).unwrap(), 0);
    }
}

#[test]
fn a_masked_write_is_what_vendstat_sends() {
    let (sim, client) = fabric();
    let masked = install(&sim, Class::VENDOR_0A, agent());
    let cr = VendorClient::new(&client);
    cr.write_masked(NODE, &[(4, 5, 6)]).unwrap();
    let sent = masked.take()[0];
    assert_eq!(sent.modifier(), 0x0081_0000);
    assert_eq!(sent.bytes()[32..44], [0, 0, 0, 4, 0, 0, 0, 5, 0, 0, 0, 6]);
}

/// The modifiers and words are those that mstflint 4.21's `mstmcra` sends.
#[test]
fn a_register_is_addressed_as_mstflint_does_it() {
    let (sim, client) = fabric();
    let seen = install(&sim, Class::VENDOR_0A, agent());
    let cr = VendorClient::new(&client);
    for (address, modifier, write, read) in [
        (0xf0014, 0x0f01_0014, [7, 0, 0], [0; 3]),
        (0x7f_fff8, 0x7f01_fff8, [7, 0, 0], [0; 3]),
        (0x7f_fffc, 0x81_0000, [0x7f_fffc, 7, !0], [0x7f_fffc, 0, 0]),
        (0xf0_0014, 0x81_0000, [0xf0_0014, 7, !0], [0xf0_0014, 0, 0]),
        (!7, 0x81_0000, [!7, 7, !0], [!7, 0, 0]),
    ] {
        cr.write(NODE, address, 7).unwrap();
        assert_eq!(cr.read(NODE, address).unwrap(), 7);
        let sent = seen.take();
        assert_eq!(sent.len(), 2);
        for (mad, words) in sent.iter().zip([write, read]) {
            assert_eq!((mad.attribute_id().0, mad.modifier()), (0x50, modifier));
            assert_eq!(
                mad.bytes()[32..44],
                *words.map(u32::to_be_bytes).as_flattened()
            );
        }
    }
}

#[test]
fn blocks_and_lists_that_pass_0x7fffff_go_in_masked_records() {
    let (sim, client) = fabric();
    let seen = install(&sim, Class::VENDOR_0A, agent());
    let cr = VendorClient::new(&client);
    let addresses: Vec<u32> = (0..20).map(|index| 0x7f_ffe0 + 4 * index).collect();
    cr.write_block(NODE, addresses[0], &addresses).unwrap();
    assert_eq!(cr.read_block(NODE, addresses[0], 20).unwrap(), addresses);
    assert_eq!(cr.read_list(NODE, &addresses).unwrap(), addresses);
    let modifiers: Vec<_> = seen.take().iter().map(Mad::modifier).collect();
    assert_eq!(modifiers, [0x92_0000, 0x82_0000].repeat(3));
}

/// In class 0x0A, a modern device would take these for register accesses.
#[test]
fn the_infinihost_attribute_goes_in_class_0x09() {
    let (sim, client) = fabric();
    let seen = install(&sim, Class::VENDOR_09, agent());
    let cr = VendorClient::new(&client).with_attribute(CrAttribute::InfiniHost);
    cr.write_masked(NODE, &[(4, 5, 6)]).unwrap();
    assert_eq!(cr.read_list(NODE, &[4]).unwrap(), [4]);
    assert_eq!(seen.take().len(), 2);
}

#[test]
fn a_refused_read_is_an_error() {
    let (sim, client) = fabric();
    install(&sim, Class::VENDOR_0A, agent().with_strict_addresses());
    let error = VendorClient::new(&client).read(NODE, 0x40).unwrap_err();
    assert_eq!(
        error.request().unwrap().status(),
        Some(Status::INVALID_VALUE)
    );
}

#[test]
fn a_write_of_several_mads_fails_if_any_one_does() {
    let (sim, client) = fabric();
    let seen = install(&sim, Class::VENDOR_0A, agent().with_strict_addresses());
    let mut writes = [(0x10120, 1); 80];
    writes[30].0 = 0x40;
    let error = VendorClient::new(&client)
        .write_list(NODE, &writes)
        .unwrap_err();
    assert_eq!(
        (error.kind(), error.written()),
        (&ClassErrorKind::Request, 28)
    );
    assert_eq!(seen.take().len(), 2);
}

#[test]
fn an_address_that_does_not_fit_is_refused_before_anything_is_sent() {
    let (sim, client) = fabric();
    let seen = install(&sim, Class::VENDOR_09, agent());
    let cr = VendorClient::new(&client).with_class(Class::VENDOR_09);
    for result in [
        cr.write(NODE, 2, 1),
        cr.write_block(NODE, 0xffff_ff00, &[1; 65]),
        cr.write_list(NODE, &[(0, 1), (u32::MAX - 2, 1)]),
        cr.clone()
            .with_attribute(CrAttribute::InfiniHost)
            .write(NODE, 0x10_0000, 1),
        cr.read_block(NODE, 0xff_f000, usize::MAX).map(drop),
    ] {
        assert!(matches!(
            result.unwrap_err().kind(),
            ClassErrorKind::Invalid(_)
        ));
    }
    assert_eq!(seen.take(), []);
}

#[test]
fn the_value_of_another_register_is_never_returned() {
    let (sim, client) = fabric();
    for (class, address_byte) in [(Class::VENDOR_09, 23), (Class::VENDOR_0A, 35)] {
        install_altered(&sim, class, agent(), move |mad| {
            mad.bytes_mut()[address_byte] ^= 4;
            Verdict::Reply
        });
    }
    let cr = VendorClient::new(&client);
    assert!(
        cr.clone()
            .with_class(Class::VENDOR_09)
            .read(NODE, 0x40)
            .unwrap_err()
            .request()
            .unwrap()
            .is_silence()
    );
    assert!(matches!(
        cr.read_list(NODE, &[0x40]).unwrap_err().kind(),
        ClassErrorKind::Malformed(_)
    ));
}

#[test]
fn a_set_whose_answer_is_lost_was_sent_once_and_its_outcome_is_unknown() {
    let (sim, client) = fabric();
    let seen = install_altered(&sim, Class::VENDOR_0A, agent(), |mad| {
        if mad.modifier() == 0x0001_0040 {
            Verdict::Ignore
        } else {
            Verdict::Reply
        }
    });
    let cr = VendorClient::new(&client);
    let error = cr.write(NODE, 0x40, 7).unwrap_err();
    assert_eq!(
        (error.kind(), seen.take().len()),
        (&ClassErrorKind::OutcomeUnknown, 1)
    );
    assert_eq!(cr.read_block(NODE, 0x40, 2).unwrap(), [7, 0]);
    assert_eq!(
        *cr.read(NODE, 0x40).unwrap_err().kind(),
        ClassErrorKind::Request
    );
}

#[test]
fn a_write_that_found_the_node_busy_is_sent_again() {
    let (sim, client) = fabric();
    sim.make_busy(NODE, 2).unwrap();
    let cr = VendorClient::new(&client);
    cr.write(NODE, 0x40, 7).unwrap();
    assert_eq!(cr.read(NODE, 0x40).unwrap(), 7);
}

#[test]
fn general_info_needs_the_vendor_key_if_there_is_one() {
    let (sim, client) = fabric();
    install(&sim, Class::VENDOR_0A, agent().with_key(9));
    let vendor = VendorClient::new(&client);
    assert!(
        vendor
            .general_info(NODE)
            .unwrap_err()
            .request()
            .unwrap()
            .is_silence()
    );
    assert_eq!(
        vendor.with_key(9).general_info(NODE).unwrap().device_id(),
        0x5a44
    );
}

#[test]
fn the_last_address_of_each_attribute_works() {
    let (_sim, client) = fabric();
    let cr = VendorClient::new(&client);
    cr.write(NODE, 0xffff_fffc, 6).unwrap();
    assert_eq!(cr.read(NODE, 0xffff_fffc).unwrap(), 6);
    let cr = cr.with_attribute(CrAttribute::InfiniHost);
    cr.write(NODE, 0xf_fffc, 7).unwrap();
    assert_eq!(cr.read(NODE, 0xf_fffc).unwrap(), 7);
    let error = cr.read(NODE, 0x10_0000).unwrap_err();
    assert!(matches!(error.kind(), ClassErrorKind::Invalid(_)));
}
