//! A vendor class of your own: an agent on one node, and a client on another.
//!
//! The agent keeps one greeting. A Set replaces it and a Get returns it, at any length,
//! since the class uses RMPP.

use madrigal::{
    AttributeId, Class, Disposition, Gsi, Lid, Mad, Method, RegisterError, Registration, Request,
    Simulator, Status,
};

const CLASS: Class = Class(0x3a);
const OUI: u32 = 0x02_1234;
const GREETING: AttributeId = AttributeId(0x0010);

fn serve_greeting(gsi: &Gsi) -> Result<Registration, RegisterError> {
    let mut greeting = Vec::new();
    gsi.register(CLASS)
        .oui(OUI)
        .responder()
        .rmpp()
        .on_receive(move |request| {
            match (request.mad().method(), request.mad().attribute_id()) {
                (Method::SET, GREETING) => greeting = request.data().to_vec(),
                (Method::GET, GREETING) => {}
                _ => return Disposition::NotFound,
            }
            request.mad_mut().make_response(Status::OK);
            if let Err(error) = request.reply_with(greeting.clone()) {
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
    Ok(())
}
