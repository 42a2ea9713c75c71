//! `madrigal sim run` on a machine that has adapters and an OpenSM of its own.
//!
//! That machine is a mount namespace which each test makes, and its adapters are `/dev/zero`.

use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;

use madrigal_test_support::{have_file, have_program, repository, skip};
use tempfile::TempDir;

use crate::fabric::{LIBRARY, MADRIGAL, Running, assert_has};

/// The command is installed under a name with a space, where any user can run it. The mounts are
/// shared in the end, as systemd's are, so that one which leaked out of `sim run` would show.
const MACHINE: &str = r#"
set -e
for folder in /dev /sys/class /var/log /var/cache; do mount -t tmpfs -o mode=755 test $folder; done
mknod -m 666 /dev/null c 1 3
mkdir -p /dev/infiniband /sys/class/infiniband/mlx5_0 /var/cache/opensm
for name in umad0 issm0 uverbs0; do mknod -m 666 /dev/infiniband/$name c 1 5; done
mkdir -p 'my prefix/bin' 'my prefix/lib/madrigal' && touch 'my prefix/bin/madrigal'
mount --bind "$MADRIGAL" 'my prefix/bin/madrigal'
mount --bind "$LIBRARY_FOLDER" 'my prefix/lib/madrigal'
mount --make-rshared /
PATH="$PWD/my prefix/bin:$PATH:/usr/sbin"
RUN='madrigal sim run fat-tree:4'
DEVICES=$(echo /dev/infiniband/*)
NOBODY='setpriv --reuid 65534 --regid 65534 --clear-groups'
"#;

const ALL: &str = "reached: /dev/infiniband/issm0 /dev/infiniband/umad0 /dev/infiniband/uverbs0\n";
const NONE: &str = "reached:\n";

struct Machine(TempDir);

impl Machine {
    fn new() -> Option<Machine> {
        let namespace = Command::new("unshare").args(["--mount", "true"]).output();
        if !namespace.is_ok_and(|it| it.status.success()) {
            skip("only root can make a mount namespace with device files");
            return None;
        }
        let machine = Machine(tempfile::tempdir().unwrap());
        std::fs::set_permissions(&machine.0, PermissionsExt::from_mode(0o755)).unwrap();
        machine.compile("reach.c", "-static -o reach");
        Some(machine)
    }

    fn compile(&self, source: &str, options: &str) {
        let mut cc = Command::new("cc");
        cc.arg(repository().join("cli/tests/stock/programs").join(source));
        Running::start(cc.args(options.split(' ')).current_dir(&self.0)).succeed();
    }

    #[track_caller]
    fn run(&self, script: &str) -> String {
        let mut shell = Command::new("unshare");
        shell
            .args(["--mount", "sh", "-c", &[MACHINE, script].concat()])
            .current_dir(&self.0)
            .env_clear()
            .env("PATH", "/usr/bin:/bin")
            .env("MADRIGAL", MADRIGAL)
            .env("LIBRARY_FOLDER", LIBRARY.parent().unwrap());
        Running::start(&mut shell).succeed()
    }
}

#[test]
fn a_program_gets_the_simulator_whichever_way_it_finds_libibumad() {
    let has_library = have_file("/usr/include/infiniband/umad.h", "libibumad-dev");
    let Some(machine) = has_library.then(Machine::new).flatten() else {
        return;
    };
    let found = Running::start(Command::new("cc").arg("-print-file-name=libibumad.so.3")).succeed();
    let system = Path::new(found.trim()).parent().unwrap().display();
    let rpath = format!("-Wl,--disable-new-dtags,-rpath,{system}");
    let linked = "-DLINKED -libumad";
    machine.compile("first-device.c", &format!("{rpath} {linked} -o rpath"));
    machine.compile("first-device.c", &format!("{rpath} -ldl -o load-rpath"));
    machine.compile("first-device.c", "-ldl -o load");
    machine.compile(
        "first-device.c",
        &format!("-fsanitize=address {linked} -o asan"),
    );
    let printed = machine.run(
        r#"for program in ./rpath './load-rpath libibumad.so.3' './load libibumad.so' ./asan; do
               $program; $RUN -- $program; $RUN --allow-adapters -- $program
           done"#,
    );
    // By itself, each has the system's library, which finds no such device. Only
    // `--allow-adapters` leaves it both the simulator and the machine's device files.
    let outcome = |line: &str| (line.starts_with("sim0 "), line.ends_with(" reached"));
    let outcomes = Vec::from_iter(printed.lines().map(outcome));
    let expected = [(false, true), (true, false), (true, true)];
    assert_eq!(outcomes, expected.repeat(4), "{printed}");
}

#[test]
fn a_static_program_reaches_no_adapter_and_the_machine_keeps_them() {
    let Some(machine) = Machine::new() else {
        return;
    };
    let printed = machine.run(
        r#"cp reach /var/cache/set-uid && chmod 4755 /var/cache/set-uid
           before=$(cat /proc/self/mountinfo)
           for user in env "$NOBODY"; do
               $user $RUN -- ./reach $DEVICES
               $user $RUN -- /var/cache/set-uid $DEVICES
               $user $RUN -- $RUN -- ./reach $DEVICES
               $user $RUN -- ls /sys/class/infiniband
               $user ./reach $DEVICES
               $user $RUN --allow-adapters -- ./reach $DEVICES
           done
           [ "$before" = "$(cat /proc/self/mountinfo)" ]
           $NOBODY $RUN -- id -u"#,
    );
    assert_eq!(
        printed,
        [NONE, NONE, NONE, "sim0\n", ALL, ALL].concat().repeat(2) + "65534\n"
    );
}

#[test]
fn no_way_round_the_mounts_leads_to_an_adapter() {
    let Some(machine) = Machine::new() else {
        return;
    };
    let ways = [
        "sh -c 'umount -l /dev/infiniband 2>&-; ./reach /dev/infiniband/umad0'",
        "sh -c 'mknod /dev/mine c 1 5 2>&-; ./reach /dev/mine'",
        "./reach /proc/$weak/root/dev/infiniband/umad0",
        "./reach /proc/$$/root/dev/infiniband/umad0",
        "./reach /proc/self/fd/7 7</dev/infiniband/umad0",
        "./reach /proc/self/fd/7/infiniband/umad0 7</dev",
        "./reach '/var/cache/a chroot/infiniband/umad0'",
    ];
    for way in ways {
        // `weak` is a process of root's that has no capability, as many services are.
        let printed = machine.run(&format!(
            r#"mkdir '/var/cache/a chroot' && mount --bind /dev '/var/cache/a chroot'
               setpriv --bounding-set -all sleep 120 & weak=$!; trap 'kill $weak' EXIT
               until grep -q sleep /proc/$weak/comm; do sleep 0.01; done
               $RUN -- {way}
               $NOBODY $RUN -- {way}
               [ "$($RUN --allow-adapters -- {way})" = reached: ] && echo 'it is no way' || :"#
        ));
        assert_eq!(printed, NONE.repeat(2), "{way}");
    }
    let inside = "top=$PWD; cd /dev/infiniband; $RUN -- $top/reach umad0; $top/reach umad0";
    assert_eq!(machine.run(inside), "reached:\nreached: umad0\n");
}

#[test]
fn without_a_namespace_it_starts_only_if_told_to_or_if_there_is_no_adapter() {
    let Some(machine) = Machine::new() else {
        return;
    };
    // The limit is that of the new user namespace, and not the machine's.
    let printed = machine.run(
        r#"confined() {
               unshare -Ur sh -c 'echo 0 >/proc/sys/user/max_user_namespaces &&
                                  exec setpriv --bounding-set -all "$@"' sh "$@"
           }
           confined $RUN -- echo started || echo "status $?"
           confined $RUN --allow-adapters -- ./reach $DEVICES
           rm $DEVICES
           confined $RUN -- echo no adapter"#,
    );
    let (refusal, rest) = printed.split_once('\n').unwrap();
    assert_has(refusal, "cannot be hidden");
    assert_has(refusal, "--allow-adapters");
    assert_eq!(rest, format!("status 1\n{ALL}no adapter\n"));
}

#[test]
fn an_adapter_that_appears_later_is_hidden_too() {
    let Some(machine) = Machine::new() else {
        return;
    };
    let printed = machine.run(
        r#"mv /dev/infiniband /dev/later; rm -r /sys/class/infiniband
           for user in env "$NOBODY"; do
               $user $RUN -- sh -c 'echo started; until [ -e /dev/loaded ]; do sleep 0.01; done
                                    while [ -e /dev/infiniband/umad0 ]; do sleep 0.01; done
                                    ls /sys/class/infiniband; ./reach "$@"' sh $DEVICES | {
                   read -r _
                   mkdir -p /sys/class/infiniband/mlx5_0
                   cp -a /dev/later /dev/infiniband; touch /dev/loaded
                   cat
               }
               $user ./reach $DEVICES
               rm -r /dev/infiniband /dev/loaded /sys/class/infiniband
           done"#,
    );
    assert_eq!(printed, ["sim0\n", NONE, ALL].concat().repeat(2));
}

#[test]
fn a_plain_user_gets_the_simulated_sysfs_beside_the_other_classes() {
    let Some(machine) = Machine::new() else {
        return;
    };
    let printed = machine.run(
        r#"umount /sys/class; rm -r /dev/infiniband
           classes() { "$@" ls /sys/class | grep -v infiniband; "$@" cat /sys/class/net/lo/mtu; }
           for user in env "$NOBODY"; do
               [ "$(classes env)" = "$(classes $user $RUN --)" ]
               $user $RUN -- sh -c 'cd /sys/class/infiniband/sim0/ports/1; cat state
                                    madrigal sim ctl link-down 1 1; cat state
                                    (echo >state) 2>&- || echo read-only'
           done"#,
    );
    assert_eq!(printed, "4: ACTIVE\n1: DOWN\nread-only\n".repeat(2));
}

#[test]
fn opensm_leaves_the_files_of_the_machine_alone_unless_told_where_they_are() {
    let Some(machine) = have_program("opensm", "opensm")
        .then(Machine::new)
        .flatten()
    else {
        return;
    };
    let printed = machine.run(
        r#"files() { find /var/log /var/cache -type f -exec md5sum {} + | sort; }
           opensm() { $RUN --blank -- opensm --once -D 0x43 "$@" >/dev/null; }
           for file in log/opensm.log log/opensm-subnet.lst cache/opensm/guid2lid; do
               echo '# real' >/var/$file
           done
           before=$(files)
           opensm
           [ "$before" = "$(files)" ] && echo kept
           rm $DEVICES
           opensm
           [ "$before" = "$(files)" ] && echo kept without adapters
           export OSM_CACHE_DIR=/var/cache/opensm OSM_TMP_DIR=/var/log
           opensm
           grep -c ^0x /var/cache/opensm/guid2lid; grep -q leaf /var/log/opensm-subnet.lst"#,
    );
    assert_eq!(printed, "kept\nkept without adapters\n6\n");
}
