//! Text from the fabric.

use madrigal_wire::*;

#[test]
fn nothing_that_steers_a_terminal_gets_through() {
    for (bytes, text) in [
        ("rack 7 / größe \\n".as_bytes(), r"rack 7 / größe \n"),
        (b"a\r\nb\x7f\x1b]0;", r"a\x0d\x0ab\x7f\x1b]0;"),
        (b"\xff\xc3", r"\xff\xc3"),
        (
            "\u{9b}2J\u{202e}\u{2028}".as_bytes(),
            r"\u{9b}2J\u{202e}\u{2028}",
        ),
    ] {
        assert_eq!(printable(bytes), text);
        assert_eq!(printable(text.as_bytes()), text);
    }
}

#[test]
fn a_description_may_fill_all_64_bytes_and_no_more() {
    assert_eq!(NodeDescription::new([b'x'; 64]).unwrap().raw().len(), 64);
    assert_eq!(NodeDescription::new([b'x'; 65]), None);
}

#[test]
fn a_serial_number_loses_its_padding() {
    let mut bytes = [0xff; 32];
    bytes[..8].copy_from_slice(b"MT 1\x07   ");
    assert_eq!(SerialNumber::from_bytes(bytes).text(), r"MT 1\x07");
}
