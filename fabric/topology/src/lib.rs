//! An InfiniBand fabric as a graph: file formats, generators and routes.
//!
//! ```
//! let fabric = madrigal_topology::load("fat-tree:36")?.topology;
//! let host = fabric.find("host00020 HCA-1")?;
//! let leaf = host.port(1).and_then(|port| port.peer()).unwrap().node();
//! assert_eq!(leaf.description(), "leaf002");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

#![forbid(unsafe_code)]

mod anonymous;
mod builder;
mod description;
mod find;
mod generate;
mod graph;
mod levels;
mod lids;
pub mod limits;
mod name_index;
mod name_map;
mod planes;
mod read;
mod renumber;
mod routes;
mod shared;
mod short_name;
mod slurm;
mod source;
mod text;
mod view;
mod write;

pub use builder::{BuildError, NodeSpec, TopologyBuilder};
pub use description::name_and_chip;
pub use find::{FindError, NodeName};
pub use generate::{FatTreeError, fat_tree};
pub use graph::{NodeId, PortId, Topology};
pub use levels::Levels;
pub use lids::{LidChange, OutOfLids};
pub use name_map::NameMap;
pub use read::{
    Columns, ColumnsError, Fitted, ForwardingDump, LoadError, Loaded, Warning, decode_text,
    each_line, excerpt, files_of, load_tables, open_source, open_text, parse, parse_tables,
    read_file, read_stream, unpacked,
};
pub use routes::Routes;
pub use short_name::{ShortName, natural_order};
pub use source::load;
pub use view::{Node, Port};
