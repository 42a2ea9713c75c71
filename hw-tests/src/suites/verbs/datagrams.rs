//! Datagram queue pairs, and who owns a buffer when.

use anyhow::Result;
use madrigal::verbs::{
    Buffer, Completion, CompletionStatus, GRH_BYTES, Operation, QueuePairAttributes,
    QueuePairState, RemoteMemory, SendRequest, VerbsError,
};

use super::side::{QKEY, Side, assert_says, pattern};
use crate::{Lab, Suite, tests};

pub const SUITE: Suite = Suite {
    name: "verbs_datagrams",
    tests: tests![
        a_datagram_can_be_answered: [SecondPort, Verbs],
        unsignalled_sends_come_back_in_order: [SecondPort, Verbs],
        a_full_queue_hands_the_rest_back: [Verbs],
        an_error_a_reset_and_a_drop_hand_every_buffer_back: [Verbs],
        a_request_that_does_not_fit_is_refused: [SecondPort, Verbs],
    ],
    roles: &[],
    rows: &[],
};

fn a_datagram_can_be_answered(lab: &Lab) -> Result<()> {
    let [a, b] = Side::both(lab)?;
    let (asker, answerer, question) = (a.datagram()?, b.datagram()?, pattern(256, 1));
    a.expect(&asker, 1, GRH_BYTES + 256)?;
    b.expect(&answerer, 1, GRH_BYTES + 256)?;
    // The request is the only owner of the address handle.
    let request = SendRequest::datagram(
        7,
        a.holding(&question)?,
        &a.handle(&b)?,
        answerer.number(),
        QKEY,
    );
    let sent = a.perform(&asker, request)?;
    assert_eq!(
        (sent.id(), sent.operation(), sent.bytes()),
        (7, Operation::Send, &question[..])
    );

    let received = b.next()?;
    assert_eq!(received.datagram(), question);
    let (vector, qp) = received.sender(b.end.port)?;
    assert_eq!(
        (qp, received.queue_pair()),
        (asker.number(), answerer.number())
    );
    let (back, answer) = (b.domain.address_handle(&vector)?, pattern(256, 2));
    b.perform(
        &answerer,
        SendRequest::datagram(8, b.holding(&answer)?, &back, qp, QKEY),
    )?;
    assert_eq!(a.next()?.datagram(), answer);
    Ok(())
}

fn ids(completions: &[Completion]) -> Vec<u64> {
    completions.iter().map(Completion::id).collect()
}

fn unsignalled_sends_come_back_in_order(lab: &Lab) -> Result<()> {
    let [a, b] = Side::both(lab)?;
    let (pairs, sink, to) = ([a.datagram()?, a.datagram()?], b.datagram()?, a.handle(&b)?);
    // Two queue pairs share the completion queue. Nothing is signalled but what fills a queue.
    let room = pairs[0].capacity().sends as usize;
    for pair in &pairs {
        let buffers = (0..).zip(a.domain.buffers(room, 256)?);
        let request = |(id, buffer)| SendRequest::datagram(id, buffer, &to, sink.number(), QKEY);
        pair.post_sends(&mut buffers.map(request).map(SendRequest::unsignalled).collect())?;
    }
    let all = a.take(2 * room)?;
    for pair in &pairs {
        let own = all
            .iter()
            .filter(|done| done.queue_pair() == pair.number() && done.is_ok());
        assert!(own.map(Completion::id).eq(0..room as u64));
    }
    Ok(())
}

fn a_full_queue_hands_the_rest_back(lab: &Lab) -> Result<()> {
    let side = Side::open(lab)?;
    let pair = side.datagram()?;
    let room = pair.capacity().receives as usize;
    let mut receives: Vec<(u64, Buffer)> = (0..).zip(side.domain.buffers(room + 2, 64)?).collect();
    assert!(matches!(
        pair.post_receives(&mut receives),
        Err(VerbsError::QueueFull)
    ));
    assert!(
        receives
            .iter()
            .map(|(id, _)| *id as usize)
            .eq(room..room + 2)
    );
    let refused = pair.post_receive(0, receives.remove(0).1).unwrap_err();
    assert!(matches!(refused.error, VerbsError::QueueFull));
    assert_eq!(refused.request.capacity(), 64);
    Ok(())
}

fn an_error_a_reset_and_a_drop_hand_every_buffer_back(lab: &Lab) -> Result<()> {
    let side = Side::open(lab)?;
    for ending in [
        Some(QueuePairState::Error),
        Some(QueuePairState::Reset),
        None,
    ] {
        let pair = side.datagram()?;
        side.expect(&pair, 5, 64)?;
        let kept = ending.map(|state| {
            pair.modify(&QueuePairAttributes::to(state))
                .map(|()| pair.clone())
        });
        let _kept = kept.transpose()?;
        drop(pair);
        let all = side.take(5)?;
        assert_eq!(ids(&all), [0, 1, 2, 3, 4], "{ending:?}");
        for completion in all {
            assert_eq!(completion.status(), CompletionStatus::Flushed);
            assert_eq!(completion.into_buffer().map(|it| it.capacity()), Some(64));
        }
        assert_eq!(side.completions.poll(&mut Vec::new(), 8)?, 0);
    }
    Ok(())
}

fn a_request_that_does_not_fit_is_refused(lab: &Lab) -> Result<()> {
    let [a, b] = Side::both(lab)?;
    let (pair, own, foreign) = (a.datagram()?, a.handle(&b)?, b.handle(&a)?);
    let buffer = || a.domain.buffer(2048).unwrap();
    for (request, words) in [
        (
            SendRequest::write(0, buffer(), RemoteMemory::new(8, 8)),
            "needs a connected queue pair",
        ),
        (
            SendRequest::send(0, buffer()),
            "needs a connected queue pair",
        ),
        (
            SendRequest::datagram(0, buffer(), &foreign, 2, QKEY),
            "handle belongs to another",
        ),
        (
            SendRequest::datagram(0, b.domain.buffer(8)?, &own, 2, QKEY),
            "buffer belongs to another",
        ),
        (
            SendRequest::datagram(0, buffer(), &own, 1 << 24, QKEY),
            "at most 16777215",
        ),
        (
            SendRequest::datagram(0, buffer(), &own, 2, QKEY).inline(),
            "cannot be inline",
        ),
    ] {
        assert_says(pair.post_send(request), words);
    }
    Ok(())
}
