//! Requests that are ignored, put off or refused. The kernel keeps timers of its own for them.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use anyhow::Result;
use madrigal::{AttributeId, Client, ErrorKind, Mad, RegisterError, Request, Status, Verdict};

use super::own_class;
use crate::{Lab, Process, Role, Suite, say, tests, wait_for_end};

pub const SUITE: Suite = Suite {
    name: "timeouts",
    tests: tests![
        every_try_reaches_a_silent_agent: [Peer],
        a_retry_is_answered: [Peer],
        a_busy_agent_is_asked_again: [Peer],
        a_late_response_answers_no_other_request: [Peer],
        an_unserved_class_is_refused: [Peer],
        a_class_has_one_owner_until_it_lets_go: [],
    ],
    roles: &[RELUCTANT],
    rows: &[],
};

/// What the agent does with the first tries, as many as the modifier says.
const IGNORE: AttributeId = AttributeId(0xff01);
const BE_BUSY: AttributeId = AttributeId(0xff02);
/// It answers after as many milliseconds as the modifier says.
const DAWDLE: AttributeId = AttributeId(0xff03);
/// It only tells how many MADs it has seen.
const COUNT: AttributeId = AttributeId(0xff04);

const SHORT: Duration = Duration::from_millis(300);

/// Answers with the number of the try, and of all MADs so far, in bytes 1 and 2. It leaves
/// byte 0 as it is.
const RELUCTANT: Role = Role {
    name: "reluctant",
    run: |lab, _| {
        let (mut tries, mut total) = (HashMap::new(), 0_u8);
        let agent = move |mad: &mut Mad| {
            let question = (mad.attribute_id(), mad.modifier(), mad.data()[0]);
            let tries: &mut u8 = tries.entry(question).or_default();
            (*tries, total) = (*tries + 1, total.wrapping_add(1));
            mad.data_mut()[1..3].copy_from_slice(&[*tries, total]);
            let is_early = u32::from(*tries) <= mad.modifier();
            let mut status = Status::OK;
            match mad.attribute_id() {
                IGNORE if is_early => return Verdict::Ignore,
                BE_BUSY if is_early => status = Status::BUSY,
                DAWDLE => std::thread::sleep(Duration::from_millis(mad.modifier().into())),
                _ => {}
            }
            mad.make_response(status);
            Verdict::Reply
        };
        let _agent = own_class::register(&lab.gsi()?).serve(agent)?;
        say("ready");
        wait_for_end()
    },
};

fn start(lab: &Lab) -> Result<(Process, Client)> {
    Ok((lab.start(&RELUCTANT, &[])?.ready()?, lab.gsi()?.client()?))
}

fn request(lab: &Lab, attribute: AttributeId, modifier: u32, mark: u8) -> Result<Request> {
    let mut request = own_class::get(lab.remote()?, attribute).modifier(modifier);
    request.mad_mut().data_mut()[0] = mark;
    Ok(request)
}

fn every_try_reaches_a_silent_agent(lab: &Lab) -> Result<()> {
    let (_agent, client) = start(lab)?;
    let (ignored, started) = (request(lab, IGNORE, 99, 0)?, Instant::now());
    let error = client.request(&ignored.timeout(SHORT).retries(3));
    let error = error.unwrap_err();
    assert!(matches!(error.kind(), ErrorKind::TimedOut), "{error}");
    assert_eq!(error.tries(), 4);
    assert!(started.elapsed() >= 4 * SHORT);
    let seen = client.request(&request(lab, COUNT, 0, 0)?)?.data()[2];
    assert_eq!(seen, 4 + 1);
    Ok(())
}

/// Each retry comes while the kernel still waits for the try before it.
fn a_retry_is_answered(lab: &Lab) -> Result<()> {
    let (_agent, client) = start(lab)?;
    let requests = (0..6).map(|mark| Ok(request(lab, IGNORE, 2, mark)?.timeout(SHORT).retries(20)));
    let responses = client.request_all(&requests.collect::<Result<Vec<_>>>()?);
    for (mark, response) in (0..).zip(responses) {
        assert_eq!(response?.data()[..2], [mark, 3]);
    }
    Ok(())
}

fn a_busy_agent_is_asked_again(lab: &Lab) -> Result<()> {
    let (_agent, client) = start(lab)?;
    assert_eq!(client.request(&request(lab, BE_BUSY, 5, 0)?)?.data()[1], 6);
    Ok(())
}

fn a_late_response_answers_no_other_request(lab: &Lab) -> Result<()> {
    let (_agent, client) = start(lab)?;
    let hasty = request(lab, DAWDLE, 1000, 1)?.timeout(SHORT).retries(0);
    assert!(client.request(&hasty).unwrap_err().is_silence());
    assert_eq!(
        client.request(&request(lab, DAWDLE, 1000, 2)?)?.data()[0],
        2
    );
    Ok(())
}

/// Whether or not a process has the other port open, its kernel answers.
fn an_unserved_class_is_refused(lab: &Lab) -> Result<()> {
    let error = lab.gsi()?.client()?.request(&request(lab, COUNT, 0, 0)?);
    let error = error.unwrap_err();
    assert_eq!(error.status(), Some(Status(0x000c)), "{error}");
    Ok(())
}

fn a_class_has_one_owner_until_it_lets_go(lab: &Lab) -> Result<()> {
    let owner = lab.start_here(&RELUCTANT, &[])?.ready()?;
    let gsi = lab.gsi()?;
    let serve = || own_class::register(&gsi).serve(|_: &mut Mad| Verdict::Pass);
    let error: RegisterError = serve().unwrap_err();
    assert!(error.to_string().contains("already serves"), "{error}");
    owner.finish()?;
    drop(serve()?);
    Ok(())
}
