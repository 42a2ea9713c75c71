//! Echoes datagrams between two hosts of a simulated fabric, with verbs.
//!
//! On adapters only the two ports would be opened differently, and RoCE would need a GRH.

use std::error::Error;
use std::time::Duration;

use madrigal::verbs::{
    AddressVector, Buffer, Capacity, Completion, CompletionQueue, GRH_BYTES, QueuePair,
    SendRequest, Transport,
};
use madrigal::{Address, Lid, Port, Simulator};

type Outcome<T = ()> = Result<T, Box<dyn Error>>;

const QKEY: u32 = 0x1234;
const SIZE: usize = 256;

struct Host {
    port: u8,
    pair: QueuePair,
    sent: CompletionQueue,
    received: CompletionQueue,
}

impl Host {
    fn open(port: &Port) -> Outcome<Host> {
        let context = port.device().verbs()?;
        let domain = context.protection_domain()?;
        let (sent, received) = (context.completion_queue(8)?, context.completion_queue(8)?);
        let pair = domain.queue_pair(Transport::Datagram, Capacity::new(8, 8), &sent, &received)?;
        pair.activate_datagram(port.number(), 0, QKEY)?;
        pair.post_receives(&mut (0..).zip(domain.buffers(8, GRH_BYTES + SIZE)?).collect())?;
        let port = port.number();
        Ok(Host {
            port,
            pair,
            sent,
            received,
        })
    }

    /// The buffer is the adapter's until its completion brings it back.
    fn send(&self, buffer: Buffer, (way, qp): (AddressVector, u32)) -> Outcome<Buffer> {
        let to = self.pair.domain().address_handle(&way)?;
        self.pair
            .post_send(SendRequest::datagram(0, buffer, &to, qp, QKEY))?;
        Ok(next(&self.sent)?
            .into_buffer()
            .expect("a send has a buffer"))
    }

    /// Copies the next message into `buffer`, and says who sent it.
    fn receive(&self, buffer: &mut Buffer) -> Outcome<(AddressVector, u32)> {
        let done = next(&self.received)?;
        buffer.set(done.datagram());
        let (id, sender) = (done.id(), done.sender(self.port)?);
        self.pair
            .post_receive(id, done.into_buffer().expect("so has a receive"))?;
        Ok(sender)
    }
}

fn next(queue: &CompletionQueue) -> Outcome<Completion> {
    let mut done = Vec::new();
    queue.wait(&mut done, 1, Duration::from_secs(10))?;
    match done.remove(0) {
        done if done.is_ok() => Ok(done),
        failed => Err(format!("{:?} failed: {:?}", failed.operation(), failed.status()).into()),
    }
}

fn main() -> Outcome {
    let fabric = Simulator::start("fat-tree:36")?;
    let client = Host::open(&fabric.port()?)?;
    let server = Host::open(&fabric.port_on(Lid(7))?)?;
    let to_server = AddressVector::new(client.port, &Address::gsi(Lid(7)));
    let mut question = client.pair.domain().buffer(SIZE)?;
    let mut echo = server.pair.domain().buffer(SIZE)?;
    for round in 0..20 {
        question.fill(round);
        question = client.send(question, (to_server, server.pair.number()))?;
        let asker = server.receive(&mut echo)?;
        echo = server.send(echo, asker)?;

        question.fill(0xff);
        let (from, qp) = client.receive(&mut question)?;
        assert_eq!(*question, [round; SIZE]);
        println!(
            "{SIZE} bytes from LID {}, queue pair {qp}: round {round}",
            from.lid
        );
    }
    Ok(())
}
