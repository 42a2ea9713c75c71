//! Keys, `ibdiag.conf`, planes, and the SMPs that each command has in the fabric.

use std::io::Write;

use tempfile::NamedTempFile;

use crate::daemon::Daemon;
use crate::{Run, command, madrigal};

fn file(bytes: impl AsRef<[u8]>) -> NamedTempFile {
    let mut file = NamedTempFile::new().unwrap();
    file.write_all(bytes.as_ref()).unwrap();
    file
}

fn path(file: &NamedTempFile) -> &str {
    file.path().to_str().unwrap()
}

impl Daemon {
    pub fn statistic(&self, name: &str) -> u64 {
        self.ctl(&["stats", "--json"]).json_lines()[0][name]
            .as_u64()
            .unwrap()
    }
}

#[test]
fn a_mistyped_key_is_not_echoed() {
    let by_option = madrigal(&["--sim", "fat-tree:2", "discover", "--m-key", "0xsecret"]);
    let by_variable =
        Run::of(
            command()
                .env("MADRIGAL_SA_KEY", "secret")
                .args(["--sim", "fat-tree:2", "check"]),
        );
    let config = file("\n\nm_key=0xsecret\n");
    let by_file = madrigal(&["--sim", "fat-tree:2", "discover", "--config", path(&config)]);
    for (run, status, place) in [
        (by_option, 2, "--m-key"),
        (by_variable, 2, "MADRIGAL_SA_KEY"),
        (by_file, 1, "line 3"),
    ] {
        let said = run.exited(status).stderr;
        assert!(said.contains(place) && !said.contains("secret"), "{said}");
    }
}

#[test]
fn ibdiag_conf_is_read_however_it_was_saved_and_options_outrank_it() {
    let daemon = Daemon::start("fat-tree:2");
    daemon.ctl(&["set-key", "1", "m", "255"]);
    let utf16: Vec<u8> = "\u{feff}m_key=255\r\n"
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    let texts = [
        "m_key=0xff",
        "Site defaults\r\n\r\n M_KEY = 0XFF # ours\r\nnd_format=old",
        "m_key=1\nm_key\t\"0377\"",
    ];
    for bytes in texts.map(Vec::from).into_iter().chain([utf16]) {
        daemon
            .madrigal(&["discover", "--config", path(&file(bytes))])
            .done();
    }
    let wrong = file("m_key=1\ntimeout=20\n");
    daemon
        .madrigal(&["discover", "--config", path(&wrong)])
        .exited(1);
    daemon
        .madrigal(&[
            "discover",
            "--config",
            path(&wrong),
            "--m-key",
            "255",
            "--timeout",
            "5000",
        ])
        .done();
    let elsewhere = daemon
        .madrigal(&["discover", "--config", path(&file("CA=mlx5_9"))])
        .exited(1);
    assert!(elsewhere.stderr.contains("mlx5_9"), "{}", elsewhere.stderr);
}

#[test]
fn without_vendor_smps_fdr10_reads_as_qdr() {
    let fabric = file("Hca 1 \"a\"\n[1] \"b\" 4xFDR10\nHca 1 \"b\"\n[1] \"a\"");
    for (setting, speed) in [("MLX_EPI=true", "4xFDR10"), ("MLX_EPI=false", "4xQDR")] {
        let found = madrigal(&[
            "--sim",
            path(&fabric),
            "--config",
            path(&file(setting)),
            "discover",
        ]);
        assert!(found.done().stdout.contains(speed));
    }
}

#[test]
fn a_folder_without_the_managers_files_is_refused() {
    let folder = tempfile::tempdir().unwrap();
    let said = || {
        let run = madrigal(&[
            "--sim",
            "fat-tree:2",
            "check",
            "--key-dir",
            folder.path().to_str().unwrap(),
        ]);
        run.exited(1).stderr
    };
    assert!(said().contains("it has no guid2mkey"));
    for (text, cause) in [
        ("0x11 0xabcde\n", "no `neighbors`"),
        ("0x11 0xabcde\n0x21 0xabcde 7\n", "line 2"),
    ] {
        std::fs::write(folder.path().join("guid2mkey"), text).unwrap();
        assert!(
            said().contains(cause) && !said().contains("abcde"),
            "{}",
            said()
        );
    }
}

#[test]
fn a_missing_plane_is_a_finding_and_the_others_are_no_duplicates() {
    let daemon = Daemon::start("xdr:8");
    let saved = file(daemon.madrigal(&["discover"]).done().stdout);
    let replayed = madrigal(&["--sim", path(&saved), "check"]).done();
    assert_eq!(replayed.stderr, daemon.madrigal(&["check"]).done().stderr);
    daemon.ctl(&["link-down", "5", "3"]);
    for via in ["smp", "sa"] {
        let report = daemon
            .madrigal(&["check", "--json", "--via", via])
            .exited(4)
            .json_lines()
            .remove(0);
        let [lost, finding] = &report["findings"].as_array().unwrap()[..] else {
            panic!("{report}")
        };
        assert_eq!(lost["kind"], "link_lost");
        assert_eq!(
            (&finding["kind"], &finding["port"]),
            (&"plane_missing".into(), &3.into())
        );
        assert_eq!(report["via_sa"].as_bool(), (via == "sa").then_some(true));
    }
}

#[test]
fn check_asks_for_no_vpd_and_a_replay_keeps_a_modern_devices_serial_number() {
    let daemon = Daemon::start("fat-tree:2");
    let capture = NamedTempFile::new().unwrap();
    let asks_for_vpd = |command| {
        daemon.madrigal(&[command, "--pcap", path(&capture)]).done();
        // A MAD begins with its base version, class and class version, and these are Gets.
        std::fs::read(&capture)
            .unwrap()
            .windows(6)
            .any(|it| it == [1, 5, 1, 1, 0, 0])
    };
    assert_eq!(["check", "inventory"].map(asks_for_vpd), [false, true]);

    let mut snapshot = madrigal(&["--sim", "rails:2", "snapshot", "-"])
        .done()
        .stdout;
    snapshot = snapshot.replace("\"serial\":", "\"serial\":\"MT2401\",\"other\":");
    let rows = madrigal(&["--sim", path(&file(snapshot)), "inventory", "--json"])
        .done()
        .json_lines();
    assert!(
        !rows.is_empty() && rows.iter().all(|row| row["serial"] == "MT2401"),
        "{rows:?}"
    );
}

#[test]
fn no_command_has_more_smps_in_the_fabric_than_its_window() {
    let commands: [&[&str]; 7] = [
        &["discover"],
        &["check"],
        &["counters"],
        &["inventory"],
        &["snapshot", "-"],
        &["export", "--once"],
        &["counters", "--watch", "--count", "2", "--interval", "50ms"],
    ];
    for (window, most) in [(&[][..], 8), (&["--smp-window", "3"], 3)] {
        let daemon = Daemon::start("fat-tree:20");
        daemon.ctl(&["delay", "300"]);
        for command in commands {
            daemon.madrigal(&[command, window].concat()).done();
        }
        assert_eq!(
            [
                daemon.statistic("peak_smps"),
                daemon.statistic("lid_routed_smps")
            ],
            [most, 0]
        );
    }
}

#[test]
fn the_window_is_from_1_to_256_smps() {
    let status =
        |window| madrigal(&["--sim", "fat-tree:2", "discover", "--smp-window", window]).status;
    assert_eq!(["0", "1", "256", "257"].map(status), [2, 0, 0, 2]);
}

#[test]
fn a_file_of_settings_holds_64_mib() {
    let status = |length| {
        let config = file(vec![b'#'; length]);
        madrigal(&["--sim", "fat-tree:2", "discover", "--config", path(&config)]).status
    };
    assert_eq!([64 << 20, (64 << 20) + 1].map(status), [0, 1]);
}
