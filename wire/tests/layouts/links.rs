//! Widths and speeds.

use madrigal_wire::LinkSpeed::*;
use madrigal_wire::*;

const SPEEDS: [LinkSpeed; 10] = [Sdr, Ddr, Qdr, Fdr10, Fdr, Edr, Hdr, Ndr, Xdr, Unknown];

fn port_at(speed: LinkSpeed) -> PortInfo {
    let mut port = PortInfo::default();
    port.set_speed(speed);
    port.set_capabilities(speed.capabilities());
    port
}

#[test]
fn every_speed_survives_port_info_and_text() {
    for speed in SPEEDS {
        let port = port_at(speed);
        let read = port.speed(port.capabilities());
        assert_eq!(read.refined(&MlnxExtPortInfo::for_speed(speed)), speed);
        assert_eq!(speed.to_string().parse(), Ok(speed));
    }
    let names = SPEEDS.map(LinkSpeed::as_str).join(" ");
    assert_eq!(names, "SDR DDR QDR FDR10 FDR EDR HDR NDR XDR ???");
}

#[test]
fn an_xdr_port_has_these_bytes() {
    let bytes = *port_at(Xdr).bytes();
    assert_eq!(bytes[20..24], [0, 0, 0xc0, 0]);
    assert_eq!((bytes[32], bytes[35], bytes[56]), (0x70, 0x47, 0x29));
    assert_eq!(bytes[60..], [0x1c, 0x20, 0x8f, 0x0f]);
}

#[test]
fn a_speed_field_counts_only_if_its_capability_is_announced() {
    let mut port = port_at(Xdr);
    port.set_capability_mask(PortCapabilities::EXTENDED_SPEEDS.0 as u32);
    assert_eq!(port.speed(port.capabilities()), Ndr);
    port.set_capability_mask(0);
    assert_eq!(port.speed(port.capabilities()), Qdr);
}

#[test]
fn fdr10_is_believed_only_of_a_port_that_shows_qdr() {
    assert_eq!(Edr.refined(&MlnxExtPortInfo::for_speed(Fdr10)), Edr);
}

#[test]
fn widths_print_parse_and_keep_unknown_numbers() {
    for (number, text) in [
        (1, "1x"),
        (16, "2x"),
        (2, "4x"),
        (4, "8x"),
        (8, "12x"),
        (0, "??"),
    ] {
        let width = LinkWidth::from(number);
        assert_eq!(
            (width.to_string(), text.parse()),
            (text.to_owned(), Ok(width))
        );
    }
    assert!((0..=255).all(|number| u8::from(LinkWidth::from(number)) == number));
    let error = "3x".parse::<LinkWidth>().unwrap_err().to_string();
    assert_eq!(
        error,
        r#""3x" is not a link width; the choices are 1x, 2x, 4x, 8x, 12x, ??"#
    );
}
