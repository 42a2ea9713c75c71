//! The subnet-management agent of every node.

mod key;
mod port;
mod tables;

use madrigal_topology::PortId;
use madrigal_wire::{
    Attribute, GuidInfo, LinearForwardingBlock, Mad, Method, MlnxExtPortInfo,
    MulticastForwardingBlock, NodeDescription, NodeInfo, PKeyBlock, PortInfo, SlToVlTable, Status,
    SwitchInfo, VlArbitrationBlock,
};

use super::Subnet;

/// A Get or a Set of one attribute.
#[derive(Clone, Copy)]
struct Access<A> {
    /// The port by which it came in.
    entry: PortId,
    modifier: u32,
    key: u64,
    /// What a Set brings.
    written: Option<A>,
}

/// The attribute as it is afterwards, or why the request is refused.
type Outcome<A> = Result<A, Status>;

fn require(is_valid: bool) -> Outcome<()> {
    is_valid.then_some(()).ok_or(Status::INVALID_VALUE)
}

impl Subnet {
    /// Turns a request that came in by `entry`, and has passed [`Subnet::check_key`], into its
    /// response.
    #[inline]
    pub fn answer(&mut self, entry: PortId, mad: &mut Mad) {
        let status = self.serve(entry, mad).err().unwrap_or(Status::OK);
        mad.make_response(status);
    }

    #[inline]
    fn serve(&mut self, entry: PortId, mad: &mut Mad) -> Outcome<()> {
        if mad.class_version() != 1 {
            return Err(Status::UNSUPPORTED_VERSION);
        }
        let is_get = match mad.method() {
            Method::GET => true,
            Method::SET => false,
            _ => return Err(Status::UNSUPPORTED_METHOD),
        };
        let is_switch = self.slot(entry).is_switch;
        match mad.attribute_id() {
            NodeInfo::ID if is_get => self.run(entry, mad, |it, _| Ok(it.node_info(entry))),
            NodeDescription::ID if is_get => {
                self.run(entry, mad, |it, _| Ok(it.description(it.node(entry))))
            }
            PortInfo::ID => self.run(entry, mad, Self::access_port_info),
            MlnxExtPortInfo::ID => self.run(entry, mad, Self::access_vendor_info),
            GuidInfo::ID => self.run(entry, mad, Self::access_guids),
            PKeyBlock::ID => self.run(entry, mad, Self::access_pkeys),
            SlToVlTable::ID => self.run(entry, mad, Self::access_sl_to_vl),
            VlArbitrationBlock::ID => self.run(entry, mad, Self::access_arbitration),
            _ if !is_switch => Err(Status::UNSUPPORTED_ATTRIBUTE),
            SwitchInfo::ID => self.run(entry, mad, Self::access_switch_info),
            LinearForwardingBlock::ID => self.run(entry, mad, Self::access_linear),
            MulticastForwardingBlock::ID => self.run(entry, mad, Self::access_multicast),
            _ => Err(Status::UNSUPPORTED_ATTRIBUTE),
        }
    }

    #[inline]
    fn run<A: Attribute>(
        &mut self,
        entry: PortId,
        mad: &mut Mad,
        serve: impl FnOnce(&mut Subnet, Access<A>) -> Outcome<A>,
    ) -> Outcome<()> {
        let access = Access {
            entry,
            modifier: mad.modifier(),
            key: mad.key(),
            written: (mad.method() == Method::SET).then(|| *mad.attribute()),
        };
        let attribute = serve(self, access)?;
        mad.bytes_mut()[A::OFFSET + size_of::<A>()..A::OFFSET + PortInfo::SIZE].fill(0);
        *mad.attribute_mut() = attribute;
        Ok(())
    }

    /// The port that a modifier names. To an adapter, 0 is the port that was asked.
    #[inline]
    fn named_port(&self, entry: PortId, number: u32) -> Outcome<PortId> {
        match u8::try_from(number) {
            Ok(0) if !self.slot(entry).is_switch => Ok(entry),
            Ok(number) => self.sibling(entry, number).ok_or(Status::INVALID_VALUE),
            Err(_) => Err(Status::INVALID_VALUE),
        }
    }

    /// The port whose table a modifier names. An adapter has only that of the port asked.
    fn table_port(&self, entry: PortId, number: u32) -> Outcome<PortId> {
        self.named_port(entry, number * u32::from(self.slot(entry).is_switch))
    }
}
