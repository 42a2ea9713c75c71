use madrigal_classes::VendorAgent;
use madrigal_gsi::{Agent, Verdict};
use madrigal_wire::*;

use crate::ask;

const TAVOR: u16 = 0x5a44;
const GUID: Guid = Guid(0x0102_0304_0506_0708);

fn agent() -> VendorAgent {
    VendorAgent::new(TAVOR, GUID)
}

fn request(method: Method, attribute: u16, modifier: u32, words: &[u32]) -> Mad {
    let mut mad = Mad::new(Class::VENDOR_09, method, AttributeId(attribute));
    mad.set_modifier(modifier);
    for (place, word) in mad.bytes_mut()[32..].chunks_mut(4).zip(words) {
        place.copy_from_slice(&word.to_be_bytes());
    }
    mad
}

fn words<const N: usize>(mad: Mad) -> [u32; N] {
    assert_eq!(mad.status(), Status::OK);
    std::array::from_fn(|index| u32::from_be_bytes(mad.bytes()[32..].as_chunks().0[index]))
}

#[test]
fn each_device_has_its_own_registers_alone() {
    let places = [0xf0014, 0x60014, 0x3014, 0x10150, 0x10950, 0x1197ac, 0x9d60];
    for (device, identity, counters) in [
        (TAVOR, 0xf0014, &[0x10150, 0x10950][..]),
        (0x6278, 0xf0014, &[0x10150, 0x10950]),
        (0x6274, 0xf0014, &[0x10150]),
        (0xb924, 0x60014, &[0x1197ac]),
        (0xa87c, 0x3014, &[0x9d60]),
        (0x673c, 0xf0014, &[]),
    ] {
        let agent = VendorAgent::new(device, GUID).with_strict_addresses();
        for address in places {
            let expected = if address == identity {
                Some(0x00a0_0000 | u32::from(device))
            } else {
                counters.contains(&address).then_some(0)
            };
            assert_eq!(
                agent.register(address),
                expected,
                "{device:#x} {address:#x}"
            );
        }
    }
}

#[test]
fn a_modern_device_has_its_hardware_id_and_no_infinihost_attribute_in_class_0x0a() {
    let mut agent = VendorAgent::new(0xd2f2, GUID);
    assert_eq!(agent.register(0xf0014), Some(0x00a0_0257));
    let mut mad = request(Method::SET, 0x51, 0x0010_0040, &[7]);
    mad.set_class(Class::VENDOR_0A);
    assert_eq!(ask(&mut agent, mad).status(), Status::UNSUPPORTED_ATTRIBUTE);
    assert_eq!(agent.register(0x40), Some(0));
}

#[test]
fn above_0x7fffff_class_0x0a_takes_masked_records_alone_and_class_0x09_blocks_too() {
    for (class, modifier, body, taken) in [
        (Class::VENDOR_0A, 0x8001_0000, [7, 0, 0], false),
        (Class::VENDOR_0A, 0x7f03_fff8, [7, 7, 7], false),
        (Class::VENDOR_0A, 0x0041_0000, [0x80_0000, 7, 0], false),
        (Class::VENDOR_0A, 0x0081_0000, [0x80_0000, 7, !0], true),
        (Class::VENDOR_09, 0x8001_0000, [7, 0, 0], true),
    ] {
        let (mut agent, mut mad) = (agent(), request(Method::SET, 0x50, modifier, &body));
        mad.set_class(class);
        assert_eq!(ask(&mut agent, mad).status() == Status::OK, taken);
        assert_eq!(agent.register(0x80_0000) == Some(7), taken);
    }
}

#[test]
fn a_port_guid_fills_two_registers() {
    let response = ask(&mut agent(), request(Method::GET, 0x50, 0x0804_232c, &[]));
    assert_eq!(
        words(response),
        [0x0102_0304, 0x0506_0708, 0x0102_0304, 0x0506_0709]
    );
}

#[test]
fn a_block_steps_by_four() {
    let mut agent = agent();
    ask(
        &mut agent,
        request(Method::SET, 0x50, 0x0004_0100, &[1, 2, 3, 4]),
    );
    assert_eq!(
        [0x100, 0x104, 0x108, 0x10c].map(|at| agent.register(at).unwrap()),
        [1, 2, 3, 4]
    );
}

#[test]
fn a_bad_count_or_address_is_refused_and_changes_nothing() {
    let mut agent = agent();
    for (attribute, modifier, body) in [
        (0x50, 0x0039_0100, [1; 4]),
        (0x50, 0x005d_0000, [0x100; 4]),
        (0x50, 0x0093_0000, [0x100; 4]),
        (0x50, 0x0001_0101, [1; 4]),
        (0x50, 0x0042_0000, [0x100, 1, 0x102, 1]),
        (0x50, 0x0042_0000, [0x100, 1, 1 << 24, 1]),
        (0x50, 0xff02_fffc, [1; 4]),
        (0x51, 0x0420_0000, [0x100, 1, 1 << 20, 1]),
    ] {
        let response = ask(&mut agent, request(Method::SET, attribute, modifier, &body));
        assert_eq!(response.status(), Status::INVALID_VALUE, "{modifier:#x}");
    }
    assert_eq!(
        [0x100, 0xff_fffc].map(|at| agent.register(at)),
        [Some(0); 2]
    );
}

#[test]
fn an_unknown_address_is_zero_or_if_strict_refused_before_any_write() {
    assert_eq!(
        words(ask(
            &mut agent(),
            request(Method::GET, 0x50, 0x0001_0040, &[9])
        )),
        [0]
    );
    let mut strict = agent().with_strict_addresses();
    let response = ask(
        &mut strict,
        request(Method::SET, 0x50, 0x0042_0000, &[0x10120, 1, 0x40, 1]),
    );
    assert_eq!(response.status(), Status::INVALID_VALUE);
    assert_eq!(
        [0x10120, 0x40].map(|at| strict.register(at)),
        [Some(0), None]
    );
}

#[test]
fn a_write_past_the_limit_of_registers_is_refused_whole() {
    let mut agent = agent();
    assert!((0..65_535).all(|index| agent.set_register(4 * index, 1)));
    let mut set = |body| ask(&mut agent, request(Method::SET, 0x50, 0x0043_0000, body)).status();
    assert_eq!(
        set(&[0, 2, 0x80_0000, 2, 0x80_0004, 2]),
        Status::INVALID_VALUE
    );
    assert_eq!(set(&[4, 2, 0x80_0000, 2, 0x80_0000, 3]), Status::OK);
    assert_eq!(
        [0, 4, 0x80_0000].map(|at| agent.register(at).unwrap()),
        [1, 2, 3]
    );
}

#[test]
fn a_response_repeats_the_request_with_the_current_values() {
    let mut mad = request(
        Method::SET,
        0x50,
        0x0081_0000,
        &[0xf0014, 0xffff_ffff, 0xff00_0000],
    );
    mad.set_key(0x1122);
    mad.set_tid(0x33);
    let response = ask(&mut agent(), mad);
    assert_eq!(
        (response.key(), response.tid(), response.modifier()),
        (0x1122, 0x33, 0x0081_0000)
    );
    assert_eq!(words(response), [0xf0014, 0xffa0_5a44, 0xff00_0000]);
}

#[test]
fn records_start_at_byte_32_in_every_mode_of_both_attributes() {
    for (attribute, modifier, body, expected) in [
        (0x50, 0x0f01_0014, [0, 0], [0xa0_5a44, 0]),
        (0x51, 0x001f_0014, [0, 0], [0xa0_5a44, 0]),
        (0x50, 0x0041_0000, [0xf0014, 0], [0xf0014, 0xa0_5a44]),
        (0x51, 0x0410_0000, [0xf0014, 0], [0xf0014, 0xa0_5a44]),
        (0x50, 0x0081_0000, [0xf0014, 0], [0xf0014, 0xa0_5a44]),
        (0x51, 0x0810_0000, [0xf0014, 0], [0xf0014, 0xa0_5a44]),
    ] {
        let response = ask(
            &mut agent(),
            request(Method::GET, attribute, modifier, &body),
        );
        assert_eq!(words(response), expected, "{modifier:#x}");
    }
}

#[test]
fn a_masked_write_changes_only_the_bits_of_its_mask() {
    for (attribute, modifier) in [(0x50, 0x0081_0000), (0x51, 0x0810_0000)] {
        let mut agent = agent();
        agent.set_register(8, 0x1234_5678);
        ask(
            &mut agent,
            request(
                Method::SET,
                attribute,
                modifier,
                &[8, 0xaaaa_aaaa, 0xf000_ff00],
            ),
        );
        assert_eq!(agent.register(8), Some(0xa234_aa78));
    }
}

#[test]
fn attribute_0x51_takes_get_and_set() {
    let mut agent = agent();
    ask(&mut agent, request(Method::SET, 0x51, 0x0010_0040, &[7]));
    assert_eq!(
        words(ask(
            &mut agent,
            request(Method::GET, 0x51, 0x0010_0040, &[])
        )),
        [7]
    );
}

#[test]
fn mode_3_is_invalid_and_the_whole_attribute_id_counts() {
    let status = |id, modifier| {
        ask(&mut agent(), request(Method::GET, id, modifier, &[])).bytes()[4..6].to_vec()
    };
    assert_eq!(status(0x50, 0x00c1_0000), [0, 0x1c]);
    assert_eq!(status(0x51, 0x0c10_0000), [0, 0x1c]);
    assert_eq!(status(0xff50, 0x0001_0000), [0, 0x0c]);
}

#[test]
fn classes_0x09_and_0x0a_reach_the_same_registers_and_0x10_none() {
    let mut agent = agent();
    let mut mad = request(Method::SET, 0x50, 0x0001_0040, &[7]);
    mad.set_class(Class(0x10));
    assert_eq!(agent.answer(&mut mad), Verdict::Pass);
    mad.set_class(Class::VENDOR_0A);
    ask(&mut agent, mad);
    assert_eq!(
        words(ask(
            &mut agent,
            request(Method::GET, 0x50, 0x0001_0040, &[])
        )),
        [7]
    );
}

#[test]
fn a_wrong_method_or_version_gets_its_status_and_a_response_gets_nothing() {
    let mut agent = agent();
    let mut response = ask(&mut agent, request(Method(0x10), 0x50, 0, &[]));
    assert_eq!(response.status(), Status::UNSUPPORTED_METHOD);
    assert_eq!(agent.answer(&mut response), Verdict::Pass);
    assert_eq!(
        agent.answer(&mut request(Method::SEND, 0x50, 0, &[])),
        Verdict::Pass
    );
    let mut mad = request(Method::GET, 0x50, 0x0001_0000, &[]);
    mad.set_class_version(2);
    assert_eq!(ask(&mut agent, mad).status(), Status::UNSUPPORTED_VERSION);
}

#[test]
fn a_vendor_key_guards_all_but_class_port_info() {
    let mut agent = agent().with_key(5);
    let info = ask(&mut agent, request(Method::GET, 1, 0, &[]));
    assert_eq!(info.data_as::<ClassPortInfo>().class_version(), 1);
    let mut mad = request(Method::SET, 0x50, 0x0001_0040, &[7]);
    assert_eq!(agent.answer(&mut mad), Verdict::Ignore);
    assert_eq!(agent.register(0x40), Some(0));
    mad.set_key(5);
    assert_eq!(words(ask(&mut agent, mad)), [7]);
}

#[test]
fn general_info_has_the_device_and_its_firmware() {
    for (device, firmware) in [
        (TAVOR, FirmwareVersion::new(3, 5, 0)),
        (0x1021, FirmwareVersion::new(28, 39, 1002)),
    ] {
        let mut agent = VendorAgent::new(device, GUID).with_firmware(firmware);
        let info: GeneralInfo = *ask(&mut agent, request(Method::GET, 0x17, 0, &[])).attribute();
        assert_eq!((info.device_id(), info.firmware()), (device, firmware));
    }
}
