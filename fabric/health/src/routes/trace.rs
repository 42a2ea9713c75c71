//! The path from one end port to another.

use madrigal_snapshot::{Selection, Snapshot};
use madrigal_topology::{Node, NodeId, Port};
use madrigal_wire::Lid;

use super::graph::{Flaw, Graph, Step};

/// One node of a path.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Hop<'a> {
    /// The node.
    pub node: Node<'a>,
    /// The port by which the packets come in. The first node has none.
    pub entry: Option<Port<'a>>,
    /// The port by which they leave. The last node has none, unless they are lost behind it.
    pub exit: Option<Port<'a>>,
}

/// How a path ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Ending {
    /// At its destination.
    Arrives,
    /// At an entry of this node.
    Fails(NodeId, Flaw),
    /// At a table that is not known, or at a link whose other end is not.
    Unknown,
}

/// Follows single paths through the tables of a snapshot.
pub struct Tracer<'a>(Graph<'a>);

impl<'a> Tracer<'a> {
    /// A tracer for the tables of `snapshot`.
    pub fn new(snapshot: &'a Snapshot) -> Tracer<'a> {
        Tracer(Graph::new(snapshot, &Selection::default()))
    }

    /// The path from the end port `from` to `lid`. Of an aggregated port's planes, it takes one that arrives.
    pub fn trace(&self, from: Port<'a>, lid: Lid) -> (Vec<Hop<'a>>, Ending) {
        let paths = from
            .end_port()
            .planes()
            .map(|plane| self.trace_plane(plane, lid));
        let best = paths.min_by_key(|it| (it.1 != Ending::Arrives, it.1 != Ending::Unknown));
        best.unwrap_or((Vec::new(), Ending::Unknown))
    }

    fn trace_plane(&self, from: Port<'a>, lid: Lid) -> (Vec<Hop<'a>>, Ending) {
        let (graph, owns) = (&self.0, |port: Port| {
            lid.0.wrapping_sub(port.lid().0) >> port.lmc() == 0
        });
        let mut hops = vec![Hop {
            node: from.node(),
            entry: None,
            exit: None,
        }];
        let leave = |hops: &mut Vec<Hop<'a>>, exit: Option<Port<'a>>| {
            let exit = exit.filter(|it| it.number() != 0);
            hops.last_mut()
                .into_iter()
                .for_each(|last| last.exit = exit);
            hops.extend(exit.and_then(Port::peer).map(|it| Hop {
                node: it.node(),
                entry: Some(it),
                exit: None,
            }));
        };
        if owns(from) {
            return (hops, Ending::Arrives);
        }
        leave(&mut hops, Some(from));
        let Some(first) = hops.last().and_then(|it| graph.switch_of(it.node)) else {
            let ending = match from.peer() {
                Some(peer) if owns(peer) => Ending::Arrives,
                None if from.has_link() => Ending::Unknown,
                _ => Ending::Fails(from.node().id(), Flaw::NoLink(from.number())),
            };
            return (hops, ending);
        };
        let mut ending = Ending::Unknown;
        for (switch, step) in graph.walk(first, lid) {
            let node = graph.switches[switch as usize].node;
            ending = match step {
                Step::On(exit, _) => {
                    Ending::Fails(node.id(), Flaw::Loop(graph.topology.port(exit).number()))
                }
                Step::Arrives(_) => Ending::Arrives,
                Step::Fails(flaw) => Ending::Fails(node.id(), flaw),
                Step::Unknown => Ending::Unknown,
            };
            leave(
                &mut hops,
                graph
                    .entry(switch, lid)
                    .and_then(|number| node.port(number)),
            );
        }
        (hops, ending)
    }
}
