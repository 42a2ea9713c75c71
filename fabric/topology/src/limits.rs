//! The sizes past which a topology is refused. A subnet that uses every unicast LID stays far
//! below them.

/// Nodes in one topology.
pub const MAX_NODES: usize = 1 << 18;
/// Ports in one topology, cabled or not, counting a port 0 for each node.
pub const MAX_PORTS: usize = 1 << 22;
/// Bytes in a topology file, with everything that it includes.
pub const MAX_FILE_BYTES: u64 = 256 << 20;
/// Lines in a topology file, with everything that it includes.
pub const MAX_LINES: u32 = 1 << 23;
/// Bytes in one line.
pub const MAX_LINE_BYTES: usize = 64 << 10;
/// Bytes in a node's id, a module's name, a port's name, or a name in a node name map.
pub const MAX_NAME_BYTES: usize = 256;
/// Names in a node name map, which may cover several fabrics.
pub const MAX_MAPPED_NAMES: usize = 1 << 18;
/// How deep `include` lines may nest.
pub const MAX_INCLUDE_DEPTH: usize = 16;
/// `include` lines followed in all.
pub const MAX_INCLUDES: usize = 1 << 14;
/// Rows above the headings of a plan, not counting empty ones.
pub const MAX_TITLE_ROWS: usize = 100;
/// The columns of a plan that are looked at.
pub const MAX_COLUMNS: usize = 256;
/// Sheets in a workbook.
pub const MAX_SHEETS: usize = 256;
/// Bytes in a dump of forwarding tables, which has a line for each switch and LID.
pub const MAX_TABLES_BYTES: u64 = 4 << 30;
/// Entries in all the tables of such a dump, each of which reaches to its highest LID.
pub const MAX_TABLE_ENTRIES: usize = 1 << 28;
/// Hosts in a generated fat tree: with their switches they take the 49,151 unicast LIDs.
pub const MAX_FAT_TREE_HOSTS: usize = 48_054;
/// Hosts in a generated dragonfly, which leave LIDs for their switches.
pub const MAX_DRAGONFLY_HOSTS: usize = 45_000;
/// Hosts in a generated XDR fabric: as many as two levels of switches hold.
pub const MAX_XDR_HOSTS: usize = 10_368;

/// Servers in a generated rail-optimised fabric, whose adapters leave LIDs for their switches.
pub const MAX_RAIL_SERVERS: usize = 5_632;
