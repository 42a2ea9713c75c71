//! An InfiniBand fabric as a graph: file formats, generators and routes.
