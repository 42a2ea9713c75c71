//! Which adapters are in one server, and what its programs call them.
//!
//! A fabric tells this only in descriptions: Linux describes an adapter as `HOST DEVICE`, and
//! MLNX_OFED as `HOST HCA-N`.

use madrigal_topology::{Node, Topology};
use madrigal_wire::{NodeType, is_modern_device};

use crate::identity::DEVICE_NAME;

/// More adapters than this share a name by mistake. It is also the most that OpenSM lists.
const MAX_ADAPTERS: usize = 32;
/// The longest name that libibumad has room for.
const MAX_NAME: usize = 19;
/// How drivers and udev begin the names of InfiniBand devices.
const PREFIXES: [&str; 5] = ["mlx", "mthca", "qib", "hfi", "ib"];

/// The two words of an adapter's description.
fn words(node: Node<'_>) -> Option<(&str, &str)> {
    let description = str::from_utf8(node.description_bytes()).ok()?;
    let (host, device) = description.trim_ascii().split_once(' ')?;
    (node.node_type() == NodeType::Ca).then_some((host, device))
}

/// The name in the description, if it is a device's. It is then safe as a file name too.
fn stated_name(node: Node<'_>) -> Option<&str> {
    words(node).map(|(_, device)| device).filter(|name| {
        name.len() <= MAX_NAME
            && PREFIXES.iter().any(|prefix| name.starts_with(prefix))
            && name.contains(|c: char| c.is_ascii_digit())
            && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
    })
}

/// What its driver would call the adapter that is described as `HCA-N`.
fn numbered_name(node: Node) -> Option<String> {
    let number: u8 = words(node)?.1.strip_prefix("HCA-")?.parse().ok()?;
    let is_modern = is_modern_device(node.vendor_id(), node.device_id());
    let driver = if is_modern { "mlx5" } else { "mlx4" };
    Some(format!("{driver}_{}", number.checked_sub(1)?))
}

/// The adapters of the server called `host`, with `mlx5_2` before `mlx5_10`. There are none if
/// several servers have that name, as those have that were described before they got their own.
pub(crate) fn adapters_of<'a>(topology: &'a Topology, host: &str) -> Vec<(Node<'a>, String)> {
    let named = |node: Node<'a>| {
        let name = stated_name(node).map(String::from);
        Some((node, name.or_else(|| numbered_name(node))?))
    };
    let is_in_host = |node: &Node| {
        let description = node.description_bytes().trim_ascii_start();
        description.starts_with(host.as_bytes()) && words(*node).is_some_and(|it| it.0 == host)
    };
    let mut adapters = Vec::from_iter(topology.nodes().filter(is_in_host).filter_map(named));
    adapters.sort_by_cached_key(|(_, name)| (name.len(), name.clone()));
    let has_twins = adapters.windows(2).any(|pair| pair[0].1 == pair[1].1);
    if has_twins || host == "localhost" || adapters.len() > MAX_ADAPTERS {
        adapters.clear();
    }
    adapters
}

/// The devices that a program on `node` sees, `node` first.
pub(crate) fn devices<'a>(topology: &'a Topology, node: Node<'a>) -> Vec<(Node<'a>, String)> {
    let mut all = words(node).map_or_else(Vec::new, |(host, _)| adapters_of(topology, host));
    match all.iter().position(|(other, _)| other.id() == node.id()) {
        Some(place) if all.len() > 1 => all[..=place].rotate_right(1),
        _ => all = vec![(node, stated_name(node).unwrap_or(DEVICE_NAME).into())],
    }
    all
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The names that a program sees on the first of some adapters.
    fn seen(descriptions: &[&str]) -> String {
        let record = |(guid, description)| {
            format!("vendid=0x2c9\ndevid=0x1021\nCa 1 \"H-{guid:016x}\" # \"{description}\"\n\n")
        };
        let text = String::from_iter((1..).zip(descriptions).map(record));
        let topology = madrigal_topology::parse("hosts", text.as_bytes())
            .unwrap()
            .topology;
        let devices = devices(&topology, topology.nodes().next().unwrap());
        Vec::from_iter(devices.into_iter().map(|(_, name)| name)).join(" ")
    }

    #[test]
    fn a_server_is_the_adapters_that_share_a_first_word() {
        let mixed = ["a mlx5_4", "a mlx5_10 ", "ab mlx5_1", "a HCA-3", "a b"];
        assert_eq!(seen(&mixed), "mlx5_4 mlx5_2 mlx5_10");
        assert_eq!(seen(&["a ibp9s0f0", "a ibp7s0f0"]), "ibp9s0f0 ibp7s0f0");
        assert_eq!(seen(&["a HCA-1", "b HCA-2"]), "sim0");
    }

    #[test]
    fn a_name_that_several_servers_have_joins_none() {
        assert_eq!(seen(&["u mlx5_0", "u mlx5_0", "u mlx5_1"]), "mlx5_0");
        assert_eq!(seen(&["localhost HCA-1", "localhost HCA-2"]), "sim0");
        let many = Vec::from_iter((0..33).map(|n| format!("a mlx5_{n}")));
        let many = Vec::from_iter(many.iter().map(String::as_str));
        assert_eq!(seen(&many), "mlx5_0");
        assert_eq!(seen(&many[..32]).split(' ').count(), 32);
    }

    #[test]
    fn only_a_plain_name_becomes_a_device() {
        for word in ["ib0/../x", "ib0\x1b[2J", "ib0 b", "ib345678901234567890"] {
            assert_eq!(seen(&[&format!("a {word}"), "a mlx5_1"]), "sim0");
        }
    }
}
