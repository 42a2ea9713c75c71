//! A vendor class that no adapter answers, for tests that script both ends.

use madrigal::{Address, AttributeId, Class, Gsi, Mad, Method, Registrar, Request};

const CLASS: Class = Class(0x30);
/// OpenFabrics'.
const OUI: u32 = 0x00_1405;

pub fn register(gsi: &Gsi) -> Registrar<'_> {
    gsi.register(CLASS).oui(OUI)
}

pub fn get(to: Address, attribute: AttributeId) -> Request {
    let mut mad = Mad::new(CLASS, Method::GET, attribute);
    mad.set_oui(OUI);
    Request::new(to, mad)
}
