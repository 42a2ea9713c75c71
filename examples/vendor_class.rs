//! A vendor class of your own: an agent on one node, and a client on another.
//!
//! The agent keeps one greeting. A Set replaces it and a Get returns it, at any length,
//! since the class uses RMPP. It also counts the greetings that it has given, in an attribute
//! whose layout is declared here.

use madrigal::wire::{Attribute, layout};
use madrigal::{
    AttributeId, Class, Disposition, Gsi, Lid, Mad, Method, RegisterError, Registration, Request,
    Simulator, Status,
};

const CLASS: Class = Visits::CLASS;
const OUI: u32 = 0x02_1234;
const GREETING: AttributeId = AttributeId(0x0010);

layout! {
    /// How often the greeting was read.
    struct Visits[8]: 0x3a 0x0011 oui OUI {
        /// The number of Gets.
        count: u32 = 0, 32;
        /// The port that sent the latest.
        latest: Lid = 48, 16;
    }
}

fn serve_greeting(gsi: &Gsi) -> Result<Registration, RegisterError> {
    let mut greeting = Vec::new();
    let mut visits = Visits::default();
    gsi.register(CLASS)
        .oui(OUI)
        .responder()
        .rmpp()
        .on_receive(move |request| {
            let data = match (request.mad().method(), request.mad().attribute_id()) {
                (Method::SET, GREETING) => {
                    greeting = request.data().to_vec();
                    Vec::new()
                }
                (Method::GET, GREETING) => {
                    visits.set_count(visits.count().saturating_add(1));
                    visits.set_latest(request.source().lid);
                    greeting.clone()
                }
                (Method::GET, Visits::ID) => visits.bytes().to_vec(),
                _ => return Disposition::NotFound,
            };
            request.mad_mut().make_response(Status::OK);
            if let Err(error) = request.reply_with(data) {
                eprintln!("{error}");
            }
            Disposition::Completed
        })
}

fn ask(node: Lid, method: Method) -> Request {
    let mut mad = Mad::new(CLASS, method, GREETING);
    mad.set_oui(OUI);
    Request::new(node, mad)
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    // On a real fabric each end would open `Provider::local().default_port()?`.
    let (fabric, server) = (Simulator::start("fat-tree:8")?, Lid(5));
    let _agent = serve_greeting(&Gsi::open(&fabric.port_on(server)?)?)?;
    let client = Gsi::open(&fabric.port()?)?.client()?;

    let greeting = "fa la la, ".repeat(100);
    client.request(&ask(server, Method::SET).payload(greeting.clone().into_bytes()))?;
    let response = client.request(&ask(server, Method::GET))?;
    assert_eq!(response.data(), greeting.as_bytes());
    println!("LID {server} gave back all {} bytes", response.data().len());

    // A declared attribute brings its class, id and OUI along.
    let response = client.request(&Request::get::<Visits>(server))?;
    println!("{:?}", response.attribute::<Visits>());
    assert_eq!(response.attribute::<Visits>().count(), 1);
    Ok(())
}
