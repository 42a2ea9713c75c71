//! Layouts and ioctl numbers against the kernel's own headers, as a C compiler sees them.

use std::fmt::Write as _;
use std::io::Write as _;
use std::mem::offset_of;
use std::process::{Command, Stdio};

use madrigal_test_support::{have_file, have_program};

use crate::umad::abi::{self, Abi, Header, OldRegistration, Registration};

macro_rules! layout {
    ($facts:ident, $ours:ty, $theirs:literal: $($field:ident)*) => {
        $facts.push((format!("sizeof(struct {})", $theirs), size_of::<$ours>() as u64));
        $($facts.push((
            format!("__builtin_offsetof(struct {}, {})", $theirs, stringify!($field)),
            offset_of!($ours, $field) as u64,
        ));)*
    };
}

/// C expressions, and the values that the driver takes them to have.
fn facts(ioctl_bits: u32) -> Vec<(String, u64)> {
    let ioctl = |(name, number): (&str, u32)| {
        let expression = format!("(IB_USER_MAD_{name} & {ioctl_bits:#x})");
        (expression, u64::from(number & ioctl_bits))
    };
    let ioctls = [
        ("REGISTER_AGENT", abi::REGISTER_AGENT),
        ("UNREGISTER_AGENT", abi::UNREGISTER_AGENT),
        ("REGISTER_AGENT2", abi::REGISTER_AGENT2),
    ];
    let mut facts = Vec::from(ioctls.map(ioctl));
    facts.push(("IB_USER_MAD_ABI_VERSION".into(), abi::VERSION.into()));
    facts.push((
        "sizeof(struct ib_user_mad_hdr_old)".into(),
        Abi::Old.header_size() as u64,
    ));
    layout!(facts, Header, "ib_user_mad_hdr": id status timeout_ms retries length);
    macro_rules! peer {
        ($($field:ident)*) => {$(facts.push((
            format!("__builtin_offsetof(struct ib_user_mad_hdr, {})", stringify!($field)),
            offset_of!(Header, peer.$field) as u64,
        ));)*};
    }
    peer!(qpn qkey lid sl path_bits grh_present gid_index hop_limit traffic_class gid flow_label
        pkey_index reserved);
    layout!(facts, Registration, "ib_user_mad_reg_req2": id qpn mgmt_class mgmt_class_version res
        flags method_mask oui rmpp_version reserved);
    layout!(facts, OldRegistration, "ib_user_mad_reg_req": id method_mask qpn mgmt_class
        mgmt_class_version oui rmpp_version);
    facts
}

fn check(include: &str, package: &str, flags: &[&str], ioctl_bits: u32) {
    if !have_program("cc", "gcc") || !have_file(&format!("{include}/rdma/ib_user_mad.h"), package) {
        return;
    }
    let mut source = String::from("#include <rdma/ib_user_mad.h>\n");
    for (expression, value) in facts(ioctl_bits) {
        writeln!(
            source,
            "_Static_assert({expression} == {value:#x}, \"{expression}\");"
        )
        .unwrap();
    }
    let mut cc = Command::new("cc");
    cc.args(["-fsyntax-only", "-xc", "-", "-I", include])
        .args(flags);
    let mut cc = cc.stdin(Stdio::piped()).spawn().unwrap();
    cc.stdin
        .take()
        .unwrap()
        .write_all(source.as_bytes())
        .unwrap();
    assert!(
        cc.wait().unwrap().success(),
        "the headers in {include} disagree"
    );
}

/// The top three bits of an ioctl number give its direction, which nix encodes for each architecture.
fn check_cross(triple: &str, package: &str) {
    // All three are 64-bit with natural alignment, so this machine's compiler lays them out alike.
    check(
        &format!("/usr/{triple}/include"),
        package,
        &["-nostdinc"],
        u32::MAX >> 3,
    );
}

#[test]
fn this_machines_headers_agree() {
    check("/usr/include", "linux-libc-dev", &[], u32::MAX);
}

#[test]
fn the_headers_of_aarch64_agree() {
    check_cross("aarch64-linux-gnu", "linux-libc-dev-arm64-cross");
}

#[test]
fn the_headers_of_ppc64le_agree() {
    check_cross("powerpc64le-linux-gnu", "linux-libc-dev-ppc64el-cross");
}
