//! The verbs objects. The order is that of the header.

mod device;

mod memory;

mod route;

mod completions;

mod shared;

mod pair;

mod work;

mod endpoint;

mod waiting;
