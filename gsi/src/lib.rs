//! The InfiniBand general services dispatcher, with a client and an agent for each class.
