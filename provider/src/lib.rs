//! Lists RDMA devices and opens them by GUID.
