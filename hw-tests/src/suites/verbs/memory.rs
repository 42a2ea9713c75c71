//! Reaching a peer's memory: reads, writes, atomics and windows.

use std::sync::atomic::Ordering;

use anyhow::Result;
use madrigal::verbs::{
    Access, CompletionStatus, MemoryRegion, Operation, QueuePair, RemoteMemory, SendRequest,
    WindowKind,
};

use super::side::{Side, assert_says, connection, everything, pattern};
use crate::{Holdings, Lab, Suite, tests};

pub const SUITE: Suite = Suite {
    name: "verbs_memory",
    tests: tests![
        reads_and_writes_reach_the_right_bytes: [SecondPort, Connected],
        atomics_give_the_old_value: [SecondPort, Connected],
        a_type_1_window_opens_a_range_until_it_is_bound_again: [SecondPort, Connected],
        a_type_2_window_is_revoked_by_either_end: [SecondPort, Connected],
    ],
    roles: &[],
    rows: &[],
};

fn contents(region: &MemoryRegion) -> Result<Vec<u8>> {
    let mut bytes = vec![0; region.size()];
    region.read(0, &mut bytes)?;
    Ok(bytes)
}

fn reads_and_writes_reach_the_right_bytes(lab: &Lab) -> Result<()> {
    let [a, b] = Side::both(lab)?;
    let [active, passive] = connection(&a, &b)?;
    let (region, mut wanted) = (b.domain.region(100_003, everything())?, pattern(100_003, 1));
    region.write(0, &wanted)?;
    let read = SendRequest::read(1, a.domain.buffer(100_000)?, region.remote().offset(3));
    assert!(a.perform(&active, read)?.bytes() == &wanted[3..]);

    let news = pattern(5000, 2);
    a.perform(
        &active,
        SendRequest::write(2, a.holding(&news)?, region.remote().offset(11)),
    )?;
    wanted[11..5011].copy_from_slice(&news);
    b.expect(&passive, 1, 8)?;
    let write = SendRequest::write(3, a.holding(b"flag")?, region.remote());
    a.perform(&active, write.with_immediate(99))?;
    wanted[..4].copy_from_slice(b"flag");
    let told = b.next()?;
    assert_eq!(
        (told.operation(), told.immediate(), told.bytes().len()),
        (Operation::ReceiveWrite, Some(99), 0)
    );
    assert!(contents(&region)? == wanted);
    Ok(())
}

fn atomics_give_the_old_value(lab: &Lab) -> Result<()> {
    let [a, b] = Side::both(lab)?;
    let [active, _passive] = connection(&a, &b)?;
    let region = b.domain.region(16, everything())?;
    let (word, at) = (&region.words()[1], region.remote().offset(8));
    word.store(1 << 40, Ordering::Release);
    let result = || a.domain.buffer(8).unwrap();
    for (request, before, after) in [
        (
            SendRequest::fetch_add(0, result(), at, 5),
            1u64 << 40,
            (1 << 40) + 5,
        ),
        (
            SendRequest::compare_swap(0, result(), at, 4, 9),
            (1 << 40) + 5,
            (1 << 40) + 5,
        ),
        (
            SendRequest::compare_swap(0, result(), at, (1 << 40) + 5, 9),
            (1 << 40) + 5,
            9,
        ),
    ] {
        assert_eq!(a.perform(&active, request)?.bytes(), before.to_ne_bytes());
        assert_eq!(word.load(Ordering::Acquire), after);
    }
    assert_says(
        active.post_send(SendRequest::fetch_add(0, result(), at.offset(4), 1)),
        "8 divides",
    );
    Ok(())
}

/// How a write of eight bytes ends.
fn write(side: &Side, pair: &QueuePair, at: RemoteMemory) -> Result<CompletionStatus> {
    pair.post_send(SendRequest::write(0, side.holding(b"a window")?, at))?;
    Ok(side.take(1)?[0].status())
}

fn a_type_1_window_opens_a_range_until_it_is_bound_again(lab: &Lab) -> Result<()> {
    let before = Holdings::now()?;
    let [a, b] = Side::both(lab)?;
    let (region, window) = (
        b.domain.region(64, Access::BIND_WINDOW)?,
        b.domain.window(WindowKind::Type1)?,
    );
    // A refusal ends a connection, so each try has its own.
    let attempt = |at| write(&a, &connection(&a, &b)?[0], at);
    let [_peer, binder] = connection(&a, &b)?;
    assert_says(
        binder.bind_window(0, &window, &region, 60..65, everything()),
        "not within",
    );
    let first = binder.bind_window(5, &window, &region, 16..32, Access::REMOTE_WRITE)?;
    let bound = b.next()?;
    assert_eq!((bound.id(), bound.operation()), (5, Operation::BindWindow));

    assert_eq!(attempt(first.offset(8))?, CompletionStatus::Success);
    // Soft-RoCE checks the bounds of the region, and not those of the window.
    let is_soft_roce = b.context.device().query()?.vendor_id == 0xff_ffff;
    let past = first.offset(if is_soft_roce { 41 } else { 9 });
    assert_eq!(attempt(past)?, CompletionStatus::RemoteAccess);
    assert_eq!(attempt(region.remote())?, CompletionStatus::RemoteAccess);
    assert_eq!(
        contents(&region)?,
        [&[0; 24][..], b"a window", &[0; 32]].concat()
    );

    let second = binder.bind_window(6, &window, &region, 0..8, Access::REMOTE_WRITE)?;
    b.next()?;
    drop(region);
    assert_eq!(attempt(first)?, CompletionStatus::RemoteAccess);
    assert_eq!(attempt(second)?, CompletionStatus::Success);
    drop((a, b, _peer, binder, bound, window));
    before.check_restored()
}

fn a_type_2_window_is_revoked_by_either_end(lab: &Lab) -> Result<()> {
    let before = Holdings::now()?;
    for is_by_peer in [false, true] {
        let [a, b] = Side::both(lab)?;
        let (window, region) = (
            b.domain.window(WindowKind::Type2)?,
            b.domain.region(8, Access::BIND_WINDOW)?,
        );
        let [writer, binder] = connection(&a, &b)?;
        let place = binder.bind_window(0, &window, &region, 0..8, Access::REMOTE_WRITE)?;
        b.next()?;
        assert_eq!(write(&a, &writer, place)?, CompletionStatus::Success);
        assert_eq!(contents(&region)?, b"a window");
        if is_by_peer {
            b.expect(&binder, 1, 8)?;
            a.perform(
                &writer,
                SendRequest::send(0, a.holding(b"done")?).invalidating(place.key),
            )?;
            assert_eq!(b.next()?.invalidated_key(), Some(place.key));
        } else {
            b.perform(&binder, SendRequest::invalidate(0, place.key))?;
        }
        assert_eq!(write(&a, &writer, place)?, CompletionStatus::RemoteAccess);
    }
    before.check_restored()
}
