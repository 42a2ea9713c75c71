//! The picture as a page that needs no other file, with search and zoom.

use std::borrow::Cow;
use std::io::{self, Write};

use madrigal::Guid;
use madrigal::snapshot::Rate;
use madrigal::topology::{Node, Port};
use serde::Serialize;

use super::{Picture, peers};
use crate::output::Text;

const PAGE: &str = include_str!("page.html");
const SCRIPT: &str = include_str!("page.js");

/// What the page's script knows.
#[derive(Serialize)]
struct Data<'a> {
    summary: String,
    width: f64,
    height: f64,
    /// By node id; null for one that is not shown.
    nodes: Vec<Option<NodeData<'a>>>,
    /// By unit: the node, and the left, top, width and height of its box.
    units: Vec<(usize, [f32; 4])>,
    problems: Vec<Problem<'a>>,
}

#[derive(Serialize)]
struct NodeData<'a> {
    name: Cow<'a, str>,
    guid: Guid,
    lid: u16,
    /// Its own box, or those of the switches that it is folded into.
    units: Vec<usize>,
    ports: Vec<PortData>,
}

/// Its number and rate, and the node and port at its other end.
type PortData = (u8, Text<Rate>, Option<usize>, Option<u8>);

#[derive(Serialize)]
struct Problem<'a> {
    severity: &'static str,
    place: String,
    message: &'a str,
    node: usize,
    port: Option<u8>,
    units: [usize; 2],
}

impl Picture<'_> {
    pub fn write_html(&self, mut out: impl Write) -> io::Result<()> {
        let (before, after) = PAGE.split_once("<!-- drawing -->").unwrap_or((PAGE, ""));
        out.write_all(before.as_bytes())?;
        self.write_drawing(&mut out)?;
        // With no `<` in it, nothing in the data can end its element.
        let data = serde_json::to_string(&self.data())?.replace('<', "\\u003c");
        writeln!(
            out,
            "{after}<script id=\"data\" type=\"application/json\">{data}</script>"
        )?;
        writeln!(out, "<script>\n{SCRIPT}</script>")
    }

    fn data(&self) -> Data<'_> {
        let node = |node| self.is_shown(node).then(|| self.node_data(node));
        let units = self.units.iter().zip(&self.layout.cells);
        let units = units.map(|(unit, it)| {
            let rect = [it.x, it.y, it.width, it.height].map(|length| length as f32);
            (unit.node.id().index(), rect)
        });
        let problems = self.marks.iter().map(|(spot, finding)| Problem {
            severity: finding.kind.severity().name(),
            place: self.place(finding),
            message: &finding.message,
            node: self.ends(finding).0.node().id().index(),
            port: finding.location.port,
            units: spot.units(),
        });
        Data {
            summary: self.summary(),
            width: self.layout.width,
            height: self.layout.height,
            nodes: self.topology.nodes().map(node).collect(),
            units: units.collect(),
            problems: problems.collect(),
        }
    }

    fn node_data<'n>(&self, node: Node<'n>) -> NodeData<'n> {
        let port = |port: Port| {
            let far = port.peer().map(|it| it.node().id().index());
            let far_port = port.peer().map(Port::number);
            (port.number(), Text(Rate::of(port)), far, far_port)
        };
        let is_shown = |port: Port| self.is_shown(port.node());
        let is_listed = |port: &Port| port.peer().map_or(port.has_link(), is_shown);
        NodeData {
            name: node.description(),
            guid: node.guid(),
            lid: node.lid().0,
            units: match self.unit_of(node) {
                Some(own) => vec![own],
                None => peers(node).filter_map(|peer| self.unit_of(peer)).collect(),
            },
            ports: node.ports().filter(is_listed).map(port).collect(),
        }
    }
}
